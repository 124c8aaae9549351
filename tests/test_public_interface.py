from support.public_interface import RECORD, lines


def test_the_public_interface_changes_only_on_purpose():
    recorded, present = set(RECORD.read_text("utf-8").splitlines()), set(lines())
    assert not recorded - present, "Programs that use these would break."
    assert not present - recorded, "Record these, if they are meant to last."
