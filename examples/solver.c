/* solver.c: conjugate gradients on a sparse matrix, with MPI and OpenMP.
 *
 * The matrix is a 27-point stencil on a cube, in compressed rows. Each rank holds a slab of planes.
 * Usage: solver [EDGE [SOLVES]] */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    POINTS = 27,
    MOST_EDGE = 400,
    MOST_ITERATIONS = 1000
};

typedef struct {
    int rows;
    int plane; /* rows in one plane; a vector has a neighbour's plane at each end */
    int below, above;
    int *starts, *columns;
    double *values;
} Matrix;

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory) {
        (void)fputs("solver: out of memory\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 1);
        exit(1);
    }
    return memory;
}

static int inside(int index, int edge)
{
    return index >= 0 && index < edge;
}

static Matrix matrix_build(int edge, int rank, int ranks)
{
    const int first = edge * rank / ranks, planes = edge * (rank + 1) / ranks - first;
    Matrix a = {planes * edge * edge,
                edge * edge,
                rank > 0 ? rank - 1 : MPI_PROC_NULL,
                rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL,
                NULL,
                NULL,
                NULL};
    a.starts = allocate(a.rows + 1, sizeof *a.starts);
    a.columns = allocate((size_t)a.rows * POINTS, sizeof *a.columns);
    a.values = allocate((size_t)a.rows * POINTS, sizeof *a.values);
    int count = 0;
    for (int row = 0; row < a.rows; row++) {
        for (int point = 0; point < POINTS; point++) {
            const int dx = point % 3 - 1, dy = point / 3 % 3 - 1, dz = point / 9 - 1;
            if (!inside(row % edge + dx, edge) || !inside(row / edge % edge + dy, edge) ||
                !inside(first + row / a.plane + dz, edge))
                continue;
            a.columns[count] = a.plane + row + dx + dy * edge + dz * a.plane;
            a.values[count++] = point == POINTS / 2 ? POINTS - 1 : -1;
        }
        a.starts[row + 1] = count;
    }
    return a;
}

static void exchange_planes(const Matrix *a, double *x)
{
    MPI_Sendrecv(x + a->plane, a->plane, MPI_DOUBLE, a->below, 0, x + a->plane + a->rows, a->plane,
                 MPI_DOUBLE, a->above, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(x + a->rows, a->plane, MPI_DOUBLE, a->above, 1, x, a->plane, MPI_DOUBLE, a->below,
                 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void multiply(const Matrix *a, const double *x, double *y)
{
#pragma omp parallel for
    for (int row = 0; row < a->rows; row++) {
        double sum = 0;
        for (int k = a->starts[row]; k < a->starts[row + 1]; k++)
            sum += a->values[k] * x[a->columns[k]];
        y[row] = sum;
    }
}

static double dot(int n, const double *x, const double *y)
{
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < n; i++)
        sum += x[i] * y[i];
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

/* y = alpha x + beta y */
static void combine(int n, double alpha, const double *restrict x, double beta, double *restrict y)
{
#pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] = alpha * x[i] + beta * y[i];
}

/* Solves for a right-hand side of ones, and returns the iterations that it took. */
static int solve(const Matrix *a, double *residual_norm)
{
    const int n = a->rows;
    double *x = allocate(n, sizeof *x), *r = allocate(n, sizeof *r), *q = allocate(n, sizeof *q);
    double *padded = allocate(n + 2 * a->plane, sizeof *padded), *p = padded + a->plane;
    for (int i = 0; i < n; i++)
        p[i] = r[i] = 1;
    double rho = dot(n, r, r);
    int iterations = 0;
    for (; iterations < MOST_ITERATIONS && rho > 1e-20; iterations++) {
        exchange_planes(a, padded);
        multiply(a, padded, q);
        const double alpha = rho / dot(n, p, q), before = rho;
        combine(n, alpha, p, 1, x);
        combine(n, -alpha, q, 1, r);
        rho = dot(n, r, r);
        combine(n, 1, r, rho / before, p);
    }
    *residual_norm = sqrt(rho);
    free(x);
    free(r);
    free(q);
    free(padded);
    return iterations;
}

int main(int argc, char **argv)
{
    int provided, rank, ranks;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const long edge = argc > 1 ? strtol(argv[1], NULL, 10) : 48;
    const long solves = argc > 2 ? strtol(argv[2], NULL, 10) : 10;
    if (edge < ranks || edge > MOST_EDGE || solves < 1) {
        if (rank == 0)
            (void)fprintf(stderr, "usage: solver [EDGE (%d to %d) [SOLVES]]\n", ranks, MOST_EDGE);
        MPI_Finalize();
        return 2;
    }
    Matrix a = matrix_build((int)edge, rank, ranks);
    double residual = 0;
    int iterations = 0;
    for (long i = 0; i < solves; i++)
        iterations = solve(&a, &residual);
    if (rank == 0)
        printf("solver: %ld unknowns, %d iterations, residual %.2e\n", edge * edge * edge,
               iterations, residual);
    free(a.starts);
    free(a.columns);
    free(a.values);
    MPI_Finalize();
    return 0;
}
