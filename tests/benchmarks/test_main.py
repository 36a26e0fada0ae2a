import pytest

from benchmarks.__main__ import main


def test_a_benchmark_without_its_data_says_so_instead_of_measuring_nothing(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["benchmarks", "quality"])
    with pytest.raises(SystemExit):
        main()
    assert "quality needs a FOLDER" in capsys.readouterr().err
