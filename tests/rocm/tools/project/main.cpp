#include <hip/hip_runtime_api.h>
#include <stdio.h>

#include "squares.h"

int main() {
  puts(squares(5).c_str());
  return hipDeviceSynchronize();
}
