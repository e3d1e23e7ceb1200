/* kernels.h: the one signature of the corpus's C kernels, so that a benchmark can call any. */
#pragma once

#define KERNEL(Type, name)                                                                         \
    double name(long n, Type *restrict a, const Type *restrict b, const Type *restrict c,          \
                const int *restrict index, Type s, long ld)
