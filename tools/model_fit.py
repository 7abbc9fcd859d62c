"""`make model-fit`: fit the timing model's constants, save them, and show the held-out errors."""

from dataclasses import asdict

from reducelab.devices.model.estimate import FITTED
from reducelab.devices.model.fit import fit, held_out, mean_errors
from reducelab.harness.calibration import samples

HEADING = "# The timing model's fitted constants. `make model-fit` writes this file.\n"


def main() -> None:
    constants = "".join(f"{name} = {value}\n" for name, value in asdict(fit(samples())).items())
    FITTED.write_text(HEADING + constants, "utf-8")
    print(constants)

    predictions = held_out(samples())
    print("Each card is modelled with constants that were fitted without it.")
    print(
        f"{'card':<10}{'stage':>6}{'block':>7}{'published us':>14}{'modelled us':>13}{'error':>8}"
    )
    for each in predictions:
        row = each.published
        print(
            f"{each.card.name:<10}{row.stage:>6}{row.block or '':>7}"
            f"{row.time_us:>14.1f}{each.modelled_us:>13.1f}{each.error:>+8.1%}"
        )
    print()
    for name, error in mean_errors(predictions).items():
        print(f"{name:<10} mean error {error:.1%}")


if __name__ == "__main__":
    main()
