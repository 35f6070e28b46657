from contextlib import suppress

from threadpoolctl import threadpool_info, threadpool_limits

from occzoo.parallel import one_blas_thread


def test_the_limit_on_blas_nests_and_is_lifted_after_an_error():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with one_blas_thread():
        pass  # loads every BLAS
    with threadpool_limits(2):
        before = threads()
        with suppress(KeyError), one_blas_thread():
            with one_blas_thread():
                pass
            within = threads()
            raise KeyError
        assert within == {1} and threads() == before
