"""Run one command, and turn its failure into a message and an exit code."""

from argparse import Namespace

from radtune.cli.console import Console
from radtune.core.crash_log import fault_message, record_fault
from radtune.core.errors import CancelledError, RadtuneError, explain


def run_command(options: Namespace) -> int:
    console = Console(as_json=options.json)
    try:
        console.finish(_dispatch(options, console))
    except RadtuneError as error:
        failure = error
    except OSError as error:
        failure = explain(error)
    except KeyboardInterrupt:
        failure = CancelledError()
    except Exception as error:
        failure = RadtuneError(fault_message(), record_fault(error))
    else:
        return console.exit_code
    console.fail(failure.message, failure.details)
    return failure.exit_code


def _dispatch(options: Namespace, console: Console) -> object:
    if options.command in ("detect", "launcher", "history"):
        from radtune.cli import looking

        return getattr(looking, options.command)(options, console)

    if options.command in ("tune", "restore", "report", "status", "compare"):
        from radtune.cli import tuning

        return getattr(tuning, options.command)(options, console)

    if options.command == "doctor":
        from radtune.cli import doctoring

        return doctoring.doctor(options, console)

    if options.command == "bundle":
        from radtune.cli import bundling

        return bundling.bundle(options, console)

    from radtune.cli import changing

    return getattr(changing, options.command.replace("-", "_"))(options, console)
