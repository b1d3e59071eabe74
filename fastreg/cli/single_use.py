"""The class of every command: Typer alone would keep only the last of a repeated option."""

from collections import Counter

import typer
from typer.core import TyperCommand


class SingleUse(TyperCommand):
    """A command that refuses a second value for an option that takes one."""

    def parse_args(self, ctx: typer.Context, args: list[str]) -> list[str]:  # type: ignore[override]
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            # A plain flag says the same each time, but --x and --no-x do not.
            plain_flag = getattr(option, "is_flag", False) and not option.secondary_opts
            if count > 1 and not (option.multiple or plain_flag):
                name = "/".join([option.opts[0], *option.secondary_opts])
                ctx.fail(f"{name} was given {count} times, and takes one value")
        return super().parse_args(ctx, args)
