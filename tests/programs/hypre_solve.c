/* Solves a 7-point Laplacian on a cube with hypre's BoomerAMG. Usage: hypre_solve EDGE SOLVES */
#include <HYPRE.h>
#include <HYPRE_parcsr_ls.h>
#include <mpi.h>
#include <stdlib.h>

static HYPRE_IJMatrix matrix_build(int edge, int first, int last)
{
    HYPRE_IJMatrix matrix;
    HYPRE_IJMatrixCreate(MPI_COMM_WORLD, first, last, first, last, &matrix);
    HYPRE_IJMatrixSetObjectType(matrix, HYPRE_PARCSR);
    HYPRE_IJMatrixInitialize(matrix);
    for (int row = first; row <= last; row++) {
        int columns[7] = {row}, count = 1;
        const double values[7] = {6, -1, -1, -1, -1, -1, -1};
        for (int step = 1; step < edge * edge * edge; step *= edge) {
            if (row / step % edge > 0)
                columns[count++] = row - step;
            if (row / step % edge < edge - 1)
                columns[count++] = row + step;
        }
        HYPRE_IJMatrixSetValues(matrix, 1, &count, &row, columns, values);
    }
    HYPRE_IJMatrixAssemble(matrix);
    return matrix;
}

static HYPRE_ParVector vector_build(int first, int last)
{
    HYPRE_IJVector vector;
    HYPRE_ParVector object;
    HYPRE_IJVectorCreate(MPI_COMM_WORLD, first, last, &vector);
    HYPRE_IJVectorSetObjectType(vector, HYPRE_PARCSR);
    HYPRE_IJVectorInitialize(vector);
    HYPRE_IJVectorAssemble(vector);
    HYPRE_IJVectorGetObject(vector, (void **)&object);
    return object;
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    HYPRE_Init();
    const int edge = (int)strtol(argv[1], NULL, 10), rows = edge * edge * edge;
    const int first = rows / ranks * rank,
              last = rank + 1 == ranks ? rows - 1 : first + rows / ranks - 1;
    HYPRE_ParCSRMatrix a;
    HYPRE_IJMatrixGetObject(matrix_build(edge, first, last), (void **)&a);
    HYPRE_ParVector b = vector_build(first, last), x = vector_build(first, last);
    HYPRE_ParVectorSetConstantValues(b, 1);
    HYPRE_Solver solver;
    HYPRE_BoomerAMGCreate(&solver);
    HYPRE_BoomerAMGSetMaxIter(solver, 100);
    HYPRE_BoomerAMGSetup(solver, a, b, x);
    int failed = 0;
    for (long i = strtol(argv[2], NULL, 10); i > 0; i--) {
        HYPRE_ParVectorSetConstantValues(x, 0);
        failed |= HYPRE_BoomerAMGSolve(solver, a, b, x);
    }
    HYPRE_Finalize();
    MPI_Finalize();
    return failed != 0;
}
