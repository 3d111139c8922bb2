from dimsolve import Context
from dimsolve_app.engine.cache import ContextCache, LiveCopy
from dimsolve_app.engine.jobs import Job
from dimsolve_app.settings import Settings


class PatientJob(Job):
    def will_block(self):
        pass

    def tick(self):
        pass


def copy_of(size=1):
    return LiveCopy(Context(), version=0, stamp="", log_bytes=size)


def cached(cache, names):
    return [name for name in names if cache.take(name, 0, PatientJob(Settings())) is not None]


def test_the_least_recently_used_copy_goes_first():
    cache = ContextCache(most_copies=2, most_bytes=100)
    cache.add("a", copy_of())
    cache.add("b", copy_of())
    cache.give_back("a", cache.take("a", 0, PatientJob(Settings())))
    cache.add("c", copy_of())
    assert cached(cache, "abc") == ["a", "c"]


def test_the_latest_copy_stays_whatever_its_size():
    cache = ContextCache(most_copies=10, most_bytes=100)
    cache.add("a", copy_of(10))
    cache.add("b", copy_of(500))
    assert cached(cache, "ab") == ["b"]


def test_a_copy_that_questions_have_swollen_is_dropped():
    cache = ContextCache(most_copies=10, most_bytes=100)
    cache.add("a", copy_of())
    copy = cache.take("a", 0, PatientJob(Settings()))
    copy.asked_bytes = 101
    cache.give_back("a", copy)
    assert cached(cache, "a") == []


def test_a_copy_is_lent_to_one_job_at_a_time():
    cache, copy = ContextCache(most_copies=10, most_bytes=100), copy_of()
    cache.add("a", copy)
    assert [cache.take("a", 0, PatientJob(Settings())) for _ in range(2)] == [copy, None]
