"""Making a diagnostic bundle."""

from argparse import Namespace

from radtune.cli.console import Console
from radtune.core.errors import BadInputError
from radtune.doctor.bundle import collect, save
from radtune.doctor.last_resort import diagnose_anyway
from radtune.machine.detect import detect


def bundle(options: Namespace, console: Console) -> object:
    output = options.output
    if output and (output.suffix.lower() != ".zip" or output.is_dir()):
        raise BadInputError(f"{output} cannot be the bundle: name a file that ends in .zip.")
    machine = detect()
    diagnosis = diagnose_anyway(
        options.folder, machine, console.job, log=options.log, probe=not options.no_probe
    )
    made = collect(diagnosis, machine, console.job).without(options.leave_out)
    answer: dict[str, object] = {"files": list(made.files), "output": output}
    if options.show:
        answer["text"] = made.text_of(options.show)
        console.say(made.text_of(options.show).removesuffix("\n"))
    else:
        for name, description in made.descriptions.items():
            console.say(f"{name:18}{description}")
    if output:
        save(made, output)
        console.say(f"Saved as {output}. Nothing was uploaded. Look through it before you share it.")
    elif not options.show:
        console.say("Nothing was saved. --show NAME prints a file, and -o FILE.zip saves the bundle.")
    return answer
