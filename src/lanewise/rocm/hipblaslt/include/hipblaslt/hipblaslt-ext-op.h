// Softmax, layer norm, amax and the `hipblasltGet*` figures. They are declared with the other functions.
#pragma once

#include <hipblaslt/hipblaslt.h>
