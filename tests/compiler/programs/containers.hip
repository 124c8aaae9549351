// Needs only the part of libc++ that is in its headers.

#include <memory>
#include <vector>

int main() {
  const auto numbers = std::make_unique<std::vector<int>>(6, 7);
  try {
    numbers->at(6);
  } catch (const std::out_of_range&) {
    return numbers->size() * numbers->back();
  }
}
