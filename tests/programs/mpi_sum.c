/* Each rank works for a moment, and rank 0 prints how many took part in a sum. */
#include "spin.h"

#include <mpi.h>
#include <stdio.h>

DEFINE_SPIN(spin)

int main(int argc, char **argv)
{
    int rank, ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int worked = spin(0.2) > 0;
    MPI_Reduce(&worked, &ranks, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks\n", ranks);
    return MPI_Finalize();
}
