// Operators of the vector types, element by element. A scalar is first converted to the element type.
#pragma once

#define __lanewise_on_vectors template <class T, unsigned rank> __lanewise_anywhere
#define __lanewise_V HIP_vector_type<T, rank>
#define __lanewise_S typename HIP_vector_type<T, rank>::value_type

#define __lanewise_vector_operator(op)                                                                        \
  __lanewise_on_vectors __lanewise_V& operator op##=(__lanewise_V& a, const __lanewise_V& b) {                \
    for (unsigned i = 0; i < rank; ++i) a[i] op##= b[i];                                                      \
    return a;                                                                                                 \
  }                                                                                                           \
  __lanewise_on_vectors __lanewise_V& operator op##=(__lanewise_V& a, __lanewise_S b) { return a op##= __lanewise_V(b); } \
  __lanewise_on_vectors __lanewise_V operator op(__lanewise_V a, const __lanewise_V& b) { return a op##= b; } \
  __lanewise_on_vectors __lanewise_V operator op(__lanewise_V a, __lanewise_S b) { return a op##= b; }        \
  __lanewise_on_vectors __lanewise_V operator op(__lanewise_S a, const __lanewise_V& b) { return __lanewise_V(a) op b; }

__lanewise_vector_operator(+) __lanewise_vector_operator(-) __lanewise_vector_operator(*)
__lanewise_vector_operator(/) __lanewise_vector_operator(%) __lanewise_vector_operator(&)
__lanewise_vector_operator(|) __lanewise_vector_operator(^) __lanewise_vector_operator(<<)
__lanewise_vector_operator(>>)

#define __lanewise_vector_prefix(op)                              \
  __lanewise_on_vectors __lanewise_V operator op(__lanewise_V a) { \
    for (unsigned i = 0; i < rank; ++i) a[i] = op a[i];           \
    return a;                                                     \
  }
__lanewise_vector_prefix(-) __lanewise_vector_prefix(~)

#define __lanewise_vector_step(op)                                                                 \
  __lanewise_on_vectors __lanewise_V& operator op##op(__lanewise_V& a) { return a op##= T(1); }    \
  __lanewise_on_vectors __lanewise_V operator op##op(__lanewise_V& a, int) {                       \
    __lanewise_V before = a;                                                                       \
    op##op a;                                                                                      \
    return before;                                                                                 \
  }
__lanewise_vector_step(+) __lanewise_vector_step(-)

__lanewise_on_vectors bool operator==(const __lanewise_V& a, const __lanewise_V& b) {
  bool equal = true;
  for (unsigned i = 0; i < rank; ++i) equal &= a[i] == b[i];
  return equal;
}
__lanewise_on_vectors bool operator==(const __lanewise_V& a, __lanewise_S b) { return a == __lanewise_V(b); }
__lanewise_on_vectors bool operator==(__lanewise_S a, const __lanewise_V& b) { return b == __lanewise_V(a); }
__lanewise_on_vectors bool operator!=(const __lanewise_V& a, const __lanewise_V& b) { return !(a == b); }
__lanewise_on_vectors bool operator!=(const __lanewise_V& a, __lanewise_S b) { return !(a == b); }
__lanewise_on_vectors bool operator!=(__lanewise_S a, const __lanewise_V& b) { return !(b == a); }

#undef __lanewise_V
#undef __lanewise_S
