"""An asv plugin. Without a terminal, asv refuses to run on a machine that it has not met."""

from pathlib import Path


def setup():
    # Imported here, since asv also loads this module where only asv_runner is installed.
    from asv.machine import Machine, MachineCollection

    if not Path(MachineCollection.get_machine_file_path()).exists():
        described = Machine.get_defaults()
        MachineCollection.save(described["machine"], described)
