// Another name under which programs ask for the built-in functions.
#pragma once

#include <hip/hip_runtime.h>
