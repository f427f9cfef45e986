import re

from PIL import Image

from shrug_cube.cli import main


def test_the_demo_finds_the_fire_and_says_that_it_is_simulated(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path / "demo")]) == 0
    said = capsys.readouterr().out
    mapped, true = (
        float(re.search(pattern, said)[1].replace(",", ""))
        for pattern in (r"scar: ([\d,]+) ha", r"covers ([\d,]+) ha")
    )
    assert "simulated" in said and 0.9 < mapped / true < 1.1
    assert Image.open(tmp_path / "demo/demo.png").width > 1000
    assert (tmp_path / "demo/report.html").is_file()
