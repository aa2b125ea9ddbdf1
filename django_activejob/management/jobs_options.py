"""The actions of ``manage.py jobs``, and their options."""
from typing import Any

from django.core.management.base import CommandParser

from django_activejob.management.parsing import ActionParser, number
from django_activejob.models import State

FILTERS = {
    "state": f"One of {', '.join(State.values)}.",
    "queue": "A queue's name.",
    "job": "A job's name, or its last part.",
    "error": "Any part of the error's class or message.",
}


def add_actions(parser: CommandParser) -> None:
    actions = parser.add_subparsers(
        dest="action", required=True, metavar="ACTION", parser_class=ActionParser
    )

    def action(name: str, help: str, reads: bool = False, filters: bool = False) -> Any:
        sub = actions.add_parser(name, help=help, description=help)
        sub.called_from_command_line = parser.called_from_command_line
        if reads:
            sub.add_argument("--json", action="store_true", help="Print JSON.")
        for option, text in FILTERS.items() if filters else ():
            sub.add_argument(f"--{option}", help=text)
        return sub

    action(
        "status", "Count jobs by state, queue and cause of failure, and list workers.", reads=True
    )
    sub = action("health", "Exit with 0 only if a worker on this host is fetching.", reads=True)
    sub.add_argument(
        "--max-age",
        type=number(float, 0, 10**9),
        metavar="SECONDS",
        help="Also fail if a job has been due for longer than this.",
    )
    sub.add_argument("--queue", help="Apply --max-age to this queue alone.")
    sub = action("list", "List jobs.", reads=True, filters=True)
    sub.add_argument(
        "--limit",
        type=number(int, 0, 10**9),
        default=50,
        help="Default: 50. For all, give 0.",
    )
    sub = action("show", "Show a job's arguments and attempts.", reads=True)
    sub.add_argument("id")
    for name, text in [("retry", "Run jobs now."), ("discard", "Keep jobs from running.")]:
        sub = action(name, text, filters=True)
        sub.add_argument("ids", nargs="*", metavar="ID")
        sub.add_argument(
            "--all", action="store_true", help="All that match. --state defaults to failed."
        )
        sub.add_argument(
            "--no-input",
            "--noinput",
            dest="interactive",
            action="store_false",
            help="Don't ask.",
        )
    action("cancel", "Stop running jobs, and discard them.").add_argument(
        "ids", nargs="+", metavar="ID"
    )
    for name, text in [("pause", "Start no job from these queues."), ("resume", "Undo a pause.")]:
        action(name, text).add_argument("queues", nargs="+", metavar="QUEUE")
    sub = action("schedules", "List the recurring jobs, or act on one.", reads=True)
    acts = sub.add_mutually_exclusive_group()
    for name, text in [
        ("pause", "Leave out its runs"),
        ("resume", "Undo a pause"),
        ("run", "Enqueue its job now"),
    ]:
        acts.add_argument(
            f"--{name}", metavar="SCHEDULE", help=f"{text}. Takes its id or its job's name."
        )
    sub = action("enqueue", "Enqueue a job.", reads=True)
    sub.add_argument("job", help="A job's name, or its last part.")
    sub.add_argument(
        "arguments",
        nargs="*",
        metavar="ARGUMENT",
        help="VALUE or NAME=VALUE. A value is JSON, a GlobalID, or else text.",
    )
    sub.add_argument("--queue")
    sub.add_argument("--priority", type=int)
    when = sub.add_mutually_exclusive_group()
    when.add_argument("--wait", type=float, metavar="SECONDS")
    when.add_argument("--wait-until", metavar="TIME", help="Such as '2030-03-01 14:30'.")
