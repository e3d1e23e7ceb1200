/* Rank 0 works for a second and aborts the job with code 7, while the others work on. */
#include "spin.h"

#include <mpi.h>

DEFINE_SPIN(spin)

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const double result = spin(rank == 0 ? 1 : 60);
    MPI_Abort(MPI_COMM_WORLD, result > 0 ? 7 : 8);
    return 0;
}
