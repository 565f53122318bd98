"""How scripts/test runs tests/mpi/, on stand-ins for mpirun and the programs."""

from __future__ import annotations

import os
import shlex
import sys
import time
from pathlib import Path
from unittest import mock

from sandbox import Sandbox

from conformance.run_tests import main

# Like Open MPI's, it gives each rank a process group of its own.
MPIRUN = """
    import os, subprocess, sys
    commands = [[]]
    for word in sys.argv[1:]:
        commands.append([]) if word == ":" else commands[-1].append(word)
    assert all(command[:4] == ["-host", "localhost", "-n", "1"] for command in commands)
    ranks = [
        subprocess.Popen(
            command[4:],
            env={**os.environ, "WHO": f"{rank}of{len(commands)}"},
            preexec_fn=os.setpgrp,
        )
        for rank, command in enumerate(commands)
    ]
    sys.exit(max([rank.wait() for rank in ranks]))
"""
# It notes how it was started and writes a report. A rank may have its own, and its own ending.
PROGRAM = """
    { echo "$@"; env; } >"started/$WHO"
    for last; do :; done
    cp "$WHO.xml" "$last" || cp report.xml "$last"
    [ ! -f "$WHO.sh" ] || . "./$WHO.sh"
"""
EVERY_RANK = [f"{rank}of{count}" for count in (1, 2, 3, 4) for rank in range(count)]
FAILURE = '<Failure filename="a.cpp" line="7">wrong</Failure><OverallResult success="false"/>'
SUCCESS = '<OverallResult success="true"/>'


def report(*insides: str) -> str:
    cases = (
        f'<TestCase name="case {i}" tags="[A-1]">{inside}</TestCase>'
        for i, inside in enumerate(insides)
    )
    return f"<Catch>{''.join(cases)}</Catch>"


def is_alive(process: str) -> bool:
    try:
        return ") Z " not in Path("/proc", process, "stat").read_text(encoding="utf-8")
    except OSError:
        return False


class MpiRunner(Sandbox):
    def setUp(self) -> None:
        super().setUp()
        self.write_spec("A-1 | all | Holds.")
        self.write_tests("mpi", "[A-1]", "[A-1]")
        self.write("report.xml", report(SUCCESS, SUCCESS))
        self.write_program("build/sim/bin/test_mpi", PROGRAM)
        self.write_program("build/sim/bin/sharded", """echo '{"mpi": true}'""")
        launcher = shlex.join([sys.executable, "-S", str(self.write("mpirun.py", MPIRUN))])
        self.write_program("path/mpirun", f'exec {launcher} "$@"')
        (self.root / "started").mkdir()
        path = f"{self.root / 'path'}{os.pathsep}{os.environ['PATH']}"
        variables = mock.patch.dict(os.environ, {"PATH": path, "WHO": "alone"}, clear=True)
        variables.start()
        self.addCleanup(variables.stop)

    def started(self, who: str) -> str:
        return (self.root / "started" / who).read_text(encoding="utf-8")

    def test_every_count_runs_and_a_case_is_counted_once(self) -> None:
        """[BUILD-28] [BUILD-29]"""
        programs = str(self.root / "build/sim/bin")
        self.assert_passes(self.call(main, "--prebuilt", programs, "--seed", "7"), "\n2 passed")
        self.assertCountEqual(os.listdir(self.root / "started"), EVERY_RANK)
        for who in EVERY_RANK:
            self.assertIn("--backend sim --place-kind green --seed 7", self.started(who))

    def test_the_counts_overlap(self) -> None:
        """[BUILD-28]"""
        for count in (1, 2, 3, 4):
            self.write(f"0of{count}.sh", "until [ $(ls started | wc -l) = 10 ]; do sleep 0.1; done")
        self.assert_passes(self.call(main, "--jobs", "4", "--time-limit", "60"))

    def test_switches_are_set_only_if_unset_and_reach_other_suites(self) -> None:
        """[BUILD-28]"""
        self.write_tests("cli/mpi", "[A-1]")
        self.write_program("build/sim/bin/test_cli", PROGRAM)
        os.environ["OMPI_MCA_mpi_yield_when_idle"] = "0"
        self.assert_passes(self.call(main))
        for who in ("2of3", "alone"):
            self.assertIn("\nOMPI_MCA_mpi_yield_when_idle=0\n", self.started(who))
            self.assertIn("\nOMPI_MCA_rmaps_base_oversubscribe=1\n", self.started(who))

    def test_one_bad_rank_fails_the_run_and_is_named(self) -> None:
        """[BUILD-29]"""
        case = "FAILED mpi: case 1 [A-1]\n    "
        for name, text, message, passed in (
            ("1of3.xml", report(SUCCESS, FAILURE), f"{case}rank 1 of 3: a.cpp:7: wrong", 1),
            ("3of4.xml", report(SUCCESS, ""), f"{case}rank 3 of 4: the program ended", 1),
            ("0of2.xml", report(SUCCESS), f"{case}rank 0 of 2: it did not run", 1),
            ("0of1.xml", report(SUCCESS), f"{case}every rank of 1: it did not run", 1),
            ("1of2.sh", "exit 99", "FAILED mpi: mpirun -n 2 test_mpi\n    exit status 99", 2),
        ):
            path = self.write(name, text)
            ending = self.call(main)
            self.assert_fails(ending, message)
            self.assert_fails(ending, f"\n{passed} passed, 1 failed")
            path.unlink()

    def test_earlier_reports_do_not_stand_in_for_a_missing_mpirun(self) -> None:
        """[BUILD-29]"""
        self.assert_passes(self.call(main))
        os.environ["PATH"] = str(self.root / "nowhere")
        ending = self.call(main)
        self.assert_fails(ending, "mpirun could not start")
        self.assert_fails(ending, "\n0 passed")

    def test_a_hang_ends_with_every_rank_killed(self) -> None:
        """[BUILD-30]"""
        for who in ("0of2", "1of2"):
            self.write(f"{who}.sh", "echo $$ >>hung; exec sleep 60")
        self.assert_fails(self.call(main, "--time-limit", "3"), "stopped at the limit of 3 s")
        hung = (self.root / "hung").read_text(encoding="utf-8").split()
        self.assertEqual(len(hung), 2)
        deadline = time.monotonic() + 10
        while any(map(is_alive, hung)) and time.monotonic() < deadline:
            time.sleep(0.05)
        self.assertEqual(list(filter(is_alive, hung)), [])

    def test_only_a_build_without_mpi_is_excused_its_tests(self) -> None:
        """[BUILD-31]"""
        self.write_spec("A-1 | all | Holds.", "A-2 | all | Holds.")
        self.write_tests("cli", "[A-1]")
        self.write_tests("cli/mpi", "[A-2]")
        self.write_program("build/sim/bin/test_cli", PROGRAM)
        (self.root / "build/sim/bin/test_mpi").unlink()
        lacking = """echo '{"mpi": false}'"""
        self.write_program("build/sim/bin/sharded", lacking)
        ending = self.call(main)
        self.assert_passes(ending, "not run: 2 in mpi (needs MPI")
        self.assert_passes(ending, "not run: 1 in cli (needs MPI")
        ending = self.call(main, "--mpi")
        self.assert_fails(ending, "this build has no MPI")
        self.assert_fails(ending, " passed, 3 failed")
        self.assert_fails(self.call(main, "--mpi", "--skip", "mpi"), "--skip mpi", status=2)
        for command in ("""echo '{"mpi": true}'""", "echo {}", "echo []", f"{lacking}; exit 1"):
            self.write_program("build/sim/bin/sharded", command)
            ending = self.call(main)
            self.assert_fails(ending, "no test of A-2 ran on sim")
            self.assert_fails(ending, "FAILED mpi: mpirun -n 1 test_mpi")

    def test_the_simulators_cases_are_left_out_on_a_gpu(self) -> None:
        """[BUILD-33]"""
        self.write_spec("A-1 | all | Holds.", "A-2 | sim | Holds.")
        self.write_tests("mpi/sim", "[A-2][sim]")
        self.assert_passes(self.call(main, "--backend", "cuda"), "1 hold, 0 do not, 1 not run")
        self.assertIn("~[sim]", self.started("1of2"))
        self.assert_fails(self.call(main), "no test of A-2 ran on sim")
        self.assertNotIn("~[sim]", self.started("1of2"))

    def test_the_tag_and_the_directory_must_agree(self) -> None:
        """[BUILD-33]"""
        self.write_tests("mpi", "[A-1][sim]")
        self.write_tests("mpi/sim", "[A-1]")
        ending = self.call(main)
        for directory in ("mpi", "mpi/sim"):
            self.assert_fails(ending, f"tests/{directory}/a_test.cpp:1: 'case 0' needs both [sim]")
