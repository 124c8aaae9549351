#define CONVERSION(name, From, To) \
  void name(const From* from, To* to, long count) { while (count--) to[count] = (To)from[count]; }

CONVERSION(float16_float32, _Float16, float)
CONVERSION(float16_float64, _Float16, double)
CONVERSION(float32_float16, float, _Float16)
CONVERSION(float64_float16, double, _Float16)
CONVERSION(float32_bfloat16, float, __bf16)
