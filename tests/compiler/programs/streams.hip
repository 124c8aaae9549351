// Needs the compiled part of the C++ library.

#include <sstream>
#include <thread>

int main() {
  int number = 0;
  std::thread([&] { std::istringstream("42") >> number; }).join();
  return number;
}
