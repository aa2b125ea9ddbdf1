"""Each queue: its settings, and the commands that start two worker processes of it."""
from dataclasses import dataclass
from typing import Callable

PROCESSES = 2


@dataclass(frozen=True)
class Contender:
    name: str
    module: str  # In arena.queues.
    settings: Callable  # Takes the heat.
    commands: Callable  # Takes the threads of each process, and the log's verbosity.
    threads: tuple = (1,)  # Each is measured, and the fastest counts.
    database: str = "postgresql"
    is_ours: bool = False
    environment: tuple = ()

    @property
    def full_name(self):
        return f"django-activejob on {self.name}" if self.is_ours else self.name


def manage(*arguments):
    return ["-m", "django", *map(str, arguments)]


def ours(name, adapter="database", database="postgresql"):
    def settings(heat):
        return {
            "INSTALLED_APPS": ["django_activejob", *(["django_rq"] if adapter == "rq" else [])],
            "QUEUE_ADAPTER": adapter,
            "ACTIVEJOB": {"REDIS_URL": heat.redis_url},
            "RQ_QUEUES": {"default": {"URL": heat.redis_url}},
            **celery_settings(heat),
        }

    def commands(threads, verbosity):
        return [manage("runjobs", "--processes", PROCESSES, "--threads", threads, "-v", verbosity)]

    module = "activejob_on_celery" if adapter == "celery" else "activejob"
    return Contender(name, module, settings, commands, database=database, is_ours=True)


def rq(name, *options):
    def settings(heat):
        return {"INSTALLED_APPS": ["django_rq"], "RQ_QUEUES": {"default": {"URL": heat.redis_url}}}

    return Contender(
        name, "rq", settings, lambda *_: [manage("rqworker", "-v0", *options)] * PROCESSES
    )


def celery_settings(heat):
    return {"CELERY_BROKER_URL": heat.redis_url, "CELERY_WORKER_PREFETCH_MULTIPLIER": 64}


def celery_commands(threads, verbosity):
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=WARNING"]
    worker = ["-m", "celery", "--app=arena.celery_app", "worker", *quiet]
    if threads == 1:
        return [[*worker, f"--concurrency={PROCESSES}"]]
    return [[*worker, "--pool=threads", f"--concurrency={threads}"]] * PROCESSES


def dramatiq_settings(heat):
    tidy = ["django_dramatiq.middleware.DbConnectionsMiddleware"]
    return {
        "INSTALLED_APPS": ["django_dramatiq"],
        "DRAMATIQ_BROKER": {
            "BROKER": "dramatiq.brokers.redis.RedisBroker",
            "OPTIONS": {"url": heat.redis_url},
            "MIDDLEWARE": tidy if heat.body == "load_and_save" else [],
        },
    }


def dramatiq_commands(threads, verbosity):
    return [manage("rundramatiq", "--processes", PROCESSES, "--threads", threads)]


def huey(name, storage, threads):
    def settings(heat):
        options = {"name": "arena", "results": False, "immediate": False, **storage(heat)}
        return {"INSTALLED_APPS": ["huey.contrib.djhuey"], "HUEY": options}

    def commands(threads, verbosity):
        if threads == 1:
            return [manage("run_huey", "--quiet", "-k", "process", "-w", PROCESSES)]
        return [manage("run_huey", "--quiet", "-k", "thread", "-w", threads)] * PROCESSES

    return Contender(name, "huey", settings, commands, threads)


def procrastinate_commands(threads, verbosity):
    worker = ["-m", "procrastinate", "--app=arena.procrastinate_app.app", "worker"]
    return [[*worker, f"--concurrency={threads}"]] * PROCESSES


def django_q_settings(heat):
    cluster = {"orm": "default", "workers": PROCESSES, "timeout": 600, "retry": 900}
    speed = {"bulk": 100, "queue_limit": 500, "save_limit": -1, "recycle": 10**6}
    return {
        "INSTALLED_APPS": ["django_q"],
        "Q_CLUSTER": {**cluster, **speed, "log_level": "WARNING"},
    }


def loop_commands(threads, verbosity):
    return [["-m", "arena.client", "loop", str(n), str(PROCESSES)] for n in range(PROCESSES)]


ON_POSTGRESQL = ours("PostgreSQL")
ON_SQLITE = ours("SQLite", database="sqlite")
ON_MARIADB = ours("MariaDB", database="mariadb")
ON_SIDEKIQ = ours("`sidekiq`", "sidekiq")
ON_RQ = ours("`rq`", "rq")
ON_CELERY = ours("`celery`", "celery")
OURS = [ON_POSTGRESQL, ON_SQLITE, ON_MARIADB, ON_SIDEKIQ, ON_RQ, ON_CELERY]

RQ_FORKING = rq("django-rq, forking")
RQ_SIMPLE = rq("django-rq, `SimpleWorker`", "--worker-class=rq.SimpleWorker")
CELERY = Contender("Celery", "celery", celery_settings, celery_commands)
CELERY_THREADS = Contender("Celery, threads", "celery", celery_settings, celery_commands, (4,))
DRAMATIQ = Contender(
    "Dramatiq",
    "dramatiq",
    dramatiq_settings,
    dramatiq_commands,
    threads=(4, 16),
    environment=(("dramatiq_queue_prefetch", "500"),),
)
HUEY = huey("huey on Redis", lambda heat: {"connection": {"url": heat.redis_url}}, threads=(1, 4))
HUEY_ON_SQLITE = huey(
    "huey on SQLite",
    lambda heat: {"huey_class": "huey.SqliteHuey", "filename": heat.spare_file},
    threads=(1,),
)
PROCRASTINATE = Contender(
    "procrastinate",
    "procrastinate",
    lambda heat: {},
    procrastinate_commands,
    threads=(16,),
    environment=(("DJANGO_ALLOW_ASYNC_UNSAFE", "1"),),  # It runs each job in its event loop.
)
DJANGO_Q = Contender("django-q", "django_q", django_q_settings, lambda *_: [manage("qcluster")])
NO_QUEUE = Contender("A loop with no queue", "none", lambda heat: {}, loop_commands)
