import csv
import gzip

import pytest

from firmhand.console.boot import saved
from tests.boots.logs import GOOD, KERNEL, LOADER, NO_ROOT, USERSPACE, line_of
from tests.support.corpus import corpus
from tests.support.labs import board_table

OUR_STATES = {"shell": "active", "hung": "booting"}  # a saved log cannot show a hang
# Line 133 of this one is only the answer to `version`.
CORRECTED = {"omap4_uboot_data_abort.log": {"bootloader": "554"}}
VENDOR = "Kestrel Loader v3.1 (build 77)\nclock tree ready\nhanding over to the application core\n"


@pytest.fixture
def save(lab):
    def save(content, name="启动 1.log"):
        (lab.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return save


def stages(answer):
    return {stage["name"]: stage["line"] for stage in answer.data["stages"]}


def test_every_log_of_the_corpus_gets_its_state_first_crash_and_kernel_stages(lab):
    folder = corpus("bootlogs")
    labels = list(csv.DictReader((folder / "labels.tsv").read_text().splitlines(), delimiter="\t"))
    assert labels
    expected, found = {}, {}
    for label in labels:
        label |= CORRECTED.get(label["file"], {})
        data = lab.read_boot(path=folder / label["file"]).data
        first = {stage["name"]: str(stage["line"]) for stage in reversed(data["stages"])}
        names = ("bl31", "optee", "opensbi", "bootloader", "handoff", "kernel", "init")
        crash = str(data["crashes"][0]["line"]) if data["crashes"] else "-"
        found[label["file"]] = [data["state"], crash, *(first.get(name, "-") for name in names)]
        expected[label["file"]] = [
            OUR_STATES.get(label["final_state"], label["final_state"]),
            label["first_crash_line"],
            *(label[name] for name in names),
        ]
    assert found == expected


@pytest.mark.parametrize(
    ("board", "first_real_difference"),
    [
        ("am335x_bbb", "Brought up 1 CPUs"),  # another kernel
        ("rk3576_rock4d", "rail debugfs is"),  # another start-up script
        ("rk3588_vendor", "Wants dependency dropin"),  # after 1,150 lines on a noisy link
    ],
)
def test_two_boots_of_a_board_depart_only_where_they_say_different_things(
    lab, board, first_real_difference
):
    first, second = (corpus("bootlogs") / f"{board}_boot{number}.log" for number in (1, 2))
    lab.learn_boot(path=first)
    assert lab.read_boot(path=first).data["departure"] is None
    assert first_real_difference in lab.read_boot(path=second).data["departure"]["text"]


def test_several_boots_in_one_file(lab, save):
    path = save(LOADER + KERNEL + NO_ROOT + LOADER + KERNEL + GOOD)
    whole = lab.read_boot(path=path)
    assert (whole.data["state"], [c["boot"] for c in whole.data["crashes"]]) == ("login", [1])
    assert "boot 2 (from line 23): reached kernel, then restarted with no crash text" in whole.text
    assert lab.read_boot(path=path, boot=1).data["state"] == "crashed"
    assert lab.read_boot(path=path, boot=-1).data["crashes"] == []
    assert "boots 1 to 3" in lab.refuses("no_such_boot", "read_boot", path=path, boot=4).seen


def test_files_that_are_no_log(lab, save):
    assert "not a file" in lab.refuses("bad_log", "read_boot", path="absent.log").seen
    assert "compressed" in lab.refuses("bad_log", "read_boot", path=save(gzip.compress(b"x"))).seen
    assert "empty" in lab.read_boot(path=save("")).text
    lab.refuses("bad_log", "learn_boot", path=save("\n"))
    assert "baud rate" in lab.read_boot(path=save(LOADER.encode() + b"\x80\xf8x\xfe\x1e" * 99)).text
    too_long = save("\n" * (saved.MAX_LOG_LINES + 1))
    assert "500,000 lines" in lab.refuses("bad_log", "read_boot", path=too_long).seen


def test_stages_are_learned_from_a_reference_and_from_anchors_at_once(lab, save):
    later = save(VENDOR.replace("v3.1 (build 77)", "v4.0-rc (build 9)") + GOOD, "later.log")
    assert "kestrel_loader" not in stages(lab.read_boot(path=later))
    assert stages(lab.learn_boot(path=save(VENDOR + GOOD)))["kestrel_loader"] == 1
    assert stages(lab.read_boot(path=later))["kestrel_loader"] == 1
    lab.learn_boot(anchors=["handover=Handing over to application core 2"])
    assert stages(lab.read_boot(path=later))["handover"] == 3
    lab.learn_boot(anchors=["handover="])
    assert "handover" not in stages(lab.read_boot(path=later))
    lab.refuses("bad_argument", "learn_boot", anchors=["x=1 2 3"])


def test_the_reference_finds_a_banner_that_noise_has_damaged(lab, save):
    damaged = save(GOOD.replace("Starting kernel", "Sdarting kerlel"), "damaged.log")
    answer = lab.read_boot(path=damaged, reference=save(GOOD))
    assert stages(answer)["handoff"] == line_of(GOOD, "Starting kernel")
    assert answer.data["unclassified"] == []


@pytest.mark.parametrize(("threshold", "is_found"), [(0.45, True), (0.95, False)])
def test_the_thresholds_apply_to_what_was_taught(lab, save, threshold, is_found):
    lab.write(board_table(linux=True, stage_threshold=threshold, crash_threshold=threshold))
    lab.learn_boot(
        anchors=["modem=modem firmware is ready", "crash=DSP fatal: watchdog bite, core 1"]
    )
    log = f"{LOADER}{KERNEL}modem firmware now ready\nDSP fatal: watchdog bark, core 0\n{NO_ROOT}"
    answer = lab.read_boot(path=save(log))
    assert ("modem" in stages(answer)) == is_found
    assert [c["kind"] for c in answer.data["crashes"]] == ["custom"] * is_found + ["panic"]


def test_a_taught_crash_spares_similar_lines_of_the_good_boot(lab, save):
    lab.learn_boot(path=save(GOOD), anchors=["crash=regulator vdd_soc: collapsed"])
    assert lab.read_boot(path=save(GOOD)).data["crashes"] == []
    bad = GOOD.replace("vdd_soc: enabled", "vdd_gpu: collapsed")
    assert len(lab.read_boot(path=save(bad)).data["crashes"]) == 1


def test_patterns_prompts_and_a_reference_from_the_project_file(lab, save):
    patterns = ["MCU FAULT \\d+", "(a+)+$"]
    lab.write(
        board_table(crash_patterns=patterns, shell_prompt="^ready>", reference_log="good.log")
    )
    log = save(f"{LOADER}{KERNEL}{'a' * 300}!\nmcu: MCU FAULT 7\n{USERSPACE}\nready> ")
    assert "`reference_log` was not used" in lab.read_boot(path=log).text
    save(GOOD, "good.log")
    data = lab.read_boot(path=log).data
    assert (data["state"], data["reference"]) == ("active", "good.log")
    assert [(crash["line"], crash["went_on"]) for crash in data["crashes"]] == [(16, True)]


def test_a_long_list_of_unclassified_lines_keeps_its_end(lab):
    (lab.folder / "boot.log").write_text(LOADER + "".join(f"step {n}\n" for n in range(300)))
    text = lab.read_boot(path="boot.log", show="unclassified").text
    assert "| step 299\n" in text and "| step 150\n" not in text
