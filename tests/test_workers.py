from threadpoolctl import threadpool_info, threadpool_limits

from regpipe.workers import one_blas_thread


def blas_threads():
    return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}


def test_the_limit_holds_until_the_last_of_overlapping_users_leaves():
    first, second = one_blas_thread(), one_blas_thread()
    with one_blas_thread():  # Loads both libraries.
        pass
    with threadpool_limits(2, "blas"):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}
