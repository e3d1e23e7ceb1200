/* kernels.c: loops whose analysis is known from their source. The expectations are model-labelled;
 * tests/e2e/test_analyze_corpus.py checks them and says what each word means. */
#include "kernels.h"

typedef struct Node {
    struct Node *next;
    double value;
} Node;

double opaque(double x);

static double table_a[4096], table_b[4096], table_c[4096];

/* expect: strides=2/0/0/0 flops=2 packing=whole */
KERNEL(double, axpy)
{
    for (long i = 0; i < n; i++)
        a[i] += s * b[i];
    return 0;
}

/* expect: strides=3/0/0/0 flops=2 packing=whole */
KERNEL(double, triad)
{
    for (long i = 0; i < n; i++)
        a[i] = b[i] + s * c[i];
    return 0;
}

/* expect: strides=3/0/0/0 flops=2 packing=whole element=32 */
KERNEL(float, triad_single)
{
    for (long i = 0; i < n; i++)
        a[i] = b[i] + s * c[i];
    return 0;
}

/* expect: strides=1/0/0/0 flops=1 packing=whole */
KERNEL(double, scale)
{
    for (long i = 0; i < n; i++)
        a[i] *= s;
    return 0;
}

/* expect: strides=1/0/0/0 flops=0 packing=whole */
KERNEL(double, fill)
{
    for (long i = 0; i < n; i++)
        a[i] = s;
    return 0;
}

/* expect: strides=3/0/0/0 flops=0 packing=whole element=32 */
KERNEL(int, add_integers)
{
    for (long i = 0; i < n; i++)
        a[i] = b[i] + c[i] + s;
    return 0;
}

/* expect: strides=2/0/0/0 flops=1 packing=whole */
KERNEL(double, backwards)
{
    for (long i = n - 1; i >= 0; i--)
        a[i] = s * b[i];
    return 0;
}

/* expect: strides=2/0/0/0 flops=1 packing=whole */
KERNEL(double, bump_pointers)
{
    for (const double *end = b + n; b < end;)
        *a++ = *b++ + s;
    return 0;
}

/* expect: strides=3/0/0/0 flops=1 packing=whole */
KERNEL(double, int_counter)
{
    for (int i = 0; i < (int)n; i++)
        a[i] = b[i] - c[i];
    return 0;
}

/* expect: strides=2/0/0/0 flops=8 packing=whole */
KERNEL(double, polynomial)
{
    for (long i = 0; i < n; i++)
        a[i] = (((s * b[i] + 0.5) * b[i] + 0.25) * b[i] + 1.5) * b[i] + 3;
    return 0;
}

/* expect: strides=2/0/0/0 flops=3 */
KERNEL(double, three_point)
{
    for (long i = 1; i <= n; i++)
        a[i] = s * (b[i - 1] + b[i] + b[i + 1]);
    return 0;
}

/* The three rows of b lie a run-time distance apart.
 * expect: strides=4/0/0/0 flops=4 nested */
KERNEL(double, five_point)
{
    for (long j = 1; j < ld; j++)
        for (long i = 1; i < n - 1; i++)
            a[j * n + i] =
                s * (b[j * n + i - 1] + b[j * n + i + 1] + b[(j - 1) * n + i] + b[(j + 1) * n + i]);
    return 0;
}

/* Here the distance is a constant.
 * expect: strides=2/0/0/0 flops=2 packing=whole */
KERNEL(double, fixed_rows)
{
    for (long i = 0; i < n; i++)
        a[i] = b[i] + b[i + 100] + b[i + 200];
    return 0;
}

/* expect: strides=3/0/0/0 flops=1 packing=whole untimed */
KERNEL(double, static_arrays)
{
    __asm__ volatile("" : : "r"(table_a), "r"(table_b), "r"(table_c) : "memory");
    for (long i = 0; i < n; i++)
        table_a[i] = table_b[i] * table_c[i];
    return 0;
}

/* expect: strides=1/0/0/0 flops=1 traits=reduction */
KERNEL(double, sum)
{
    for (long i = 0; i < n; i++)
        s += b[i];
    return s;
}

/* expect: strides=2/0/0/0 flops=2 traits=reduction */
KERNEL(double, dot)
{
    for (long i = 0; i < n; i++)
        s += b[i] * c[i];
    return s;
}

/* expect: strides=2/0/0/0 flops=2 traits=reduction packing=whole sums_lanes */
KERNEL(double, dot_simd)
{
#pragma omp simd reduction(+ : s)
    for (long i = 0; i < n; i++)
        s += b[i] * c[i];
    return s;
}

/* expect: strides=1/0/0/0 flops=1 traits=reduction packing=never */
KERNEL(double, product)
{
    for (long i = 0; i < n; i++)
        s *= b[i];
    return s;
}

/* expect: strides=1/0/0/0 flops=0 element=32 packing=whole */
KERNEL(int, sum_integers)
{
    for (long i = 0; i < n; i++)
        s += b[i];
    return s;
}

/* expect: strides=2/0/0/1 flops=2 traits=reduction */
KERNEL(double, sparse_dot)
{
    for (long i = 0; i < n; i++)
        s += b[i] * c[index[i]];
    return s;
}

/* expect: strides=2/0/0/1 flops=1 */
KERNEL(double, gather)
{
    for (long i = 0; i < n; i++)
        a[i] = s * b[index[i]];
    return 0;
}

/* expect: strides=2/0/0/2 flops=1 */
KERNEL(double, gather_two)
{
    for (long i = 0; i < n; i++)
        a[i] = b[index[i]] * c[index[i]];
    return 0;
}

/* expect: strides=2/0/0/1 flops=1 packing=never */
KERNEL(double, scatter_add)
{
    for (long i = 0; i < n; i++)
        a[index[i]] += b[i];
    return 0;
}

/* expect: strides=1/1/0/0 flops=1 */
KERNEL(double, every_other)
{
    for (long i = 0; i < n; i++)
        a[i] = s * b[2 * i];
    return 0;
}

/* expect: strides=1/1/0/0 flops=1 */
KERNEL(double, add_pairs)
{
    for (long i = 0; i < n; i++)
        a[i] = b[2 * i] + b[2 * i + 1];
    return 0;
}

/* expect: strides=1/1/0/0 flops=5 */
KERNEL(double, point_norms)
{
    for (long i = 0; i < n; i++)
        a[i] = b[3 * i] * b[3 * i] + b[3 * i + 1] * b[3 * i + 1] + b[3 * i + 2] * b[3 * i + 2];
    return 0;
}

/* expect: strides=1/1/0/0 flops=1 traits=long_stride untimed */
KERNEL(double, fixed_column)
{
    for (long i = 0; i < n; i++)
        a[i] += b[100 * i];
    return 0;
}

/* expect: strides=1/1/0/0 flops=1 traits=long_stride versioned */
KERNEL(double, column)
{
    for (long i = 0; i < n; i++)
        a[i] += b[i * ld];
    return 0;
}

/* expect: strides=1/0/1/0 flops=1 untimed */
KERNEL(double, squares)
{
    for (long i = 0; i < n; i++)
        a[i] = s * b[(i * i) ^ ld];
    return 0;
}

/* expect: strides=0/0/0/1 flops=1 traits=recurrence,reduction packing=never untimed */
KERNEL(double, linked_list)
{
    for (const Node *node = (const Node *)b; node; node = node->next)
        s += node->value;
    return s;
}

/* expect: strides=3/0/0/0 flops=1 traits=division packing=whole */
KERNEL(double, divide)
{
    for (long i = 0; i < n; i++)
        a[i] = b[i] / c[i];
    return 0;
}

/* expect: strides=2/0/0/0 flops=1 traits=division,invariant_divisor packing=whole */
KERNEL(double, divide_by_constant)
{
    for (long i = 0; i < n; i++)
        a[i] = b[i] / s;
    return 0;
}

/* expect: strides=2/0/0/0 flops=1 traits=root packing=whole */
KERNEL(double, roots)
{
    for (long i = 0; i < n; i++)
        a[i] = __builtin_sqrt(b[i]);
    return 0;
}

/* expect: strides=2/0/0/0 flops=1 packing=whole */
KERNEL(double, magnitudes)
{
    for (long i = 0; i < n; i++)
        a[i] = __builtin_fabs(b[i] - s);
    return 0;
}

/* expect: strides=2/0/0/0 flops=1 traits=conversion */
KERNEL(double, widen)
{
    for (long i = 0; i < n; i++)
        a[i] = s * index[i];
    return 0;
}

/* expect: strides=2/0/0/0 flops=1 traits=recurrence packing=never */
KERNEL(double, prefix_sum)
{
    for (long i = 0; i < n; i++)
        a[i] = s += b[i];
    return 0;
}

/* expect: strides=2/0/0/0 flops=2 traits=recurrence packing=never */
KERNEL(double, first_order)
{
    for (long i = 1; i <= n; i++)
        a[i] = s * a[i - 1] + b[i];
    return 0;
}

/* expect: strides=2/0/0/0 flops=0 traits=call packing=never untimed */
KERNEL(double, calls)
{
    for (long i = 0; i < n; i++)
        a[i] = opaque(b[i]);
    return 0;
}

/* The inner loop keeps b[k] in a register.
 * expect: strides=2/0/0/0 flops=2 nested jammed */
KERNEL(double, matrix_vector)
{
    for (long k = 0; k < ld; k++)
        for (long i = 0; i < n; i++)
            a[i] += b[k] * c[k * n + i];
    return 0;
}
