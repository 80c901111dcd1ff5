// As much of math.h as the kernels use. Functions that are no instruction come from JavaScript.
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define copysign __builtin_copysign
#define fmod __builtin_fmod
#define pow __builtin_pow
