"""Make the functionals that ship from exact data, and save them in a folder."""

from pathlib import Path

import typer

from jaxphase.dft.shipped.recipes import RECIPES


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, recipe in RECIPES.items():
        functional = recipe.make()
        functional.save(folder / f"{name}.npz")
        print(functional)


if __name__ == "__main__":
    typer.run(main)
