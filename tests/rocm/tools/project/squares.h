#pragma once

#include <string>

// The squares of 0 to count - 1, computed on the device and separated by spaces.
std::string squares(int count);
