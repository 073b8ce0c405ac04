/* conda-forge has no serial OpenBLAS, and its threaded one starts a thread a core before main,
 * unless OPENBLAS_NUM_THREADS says otherwise. Setting that would reach the trials, so the linker
 * sends OpenBLAS's look at the variable here. */

int blas_threads_wanted(void) __asm__("__wrap_openblas_num_threads_env");

int blas_threads_wanted(void)
{
    return 1;
}
