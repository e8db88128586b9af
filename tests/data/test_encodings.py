"""Files that are not UTF-8."""

import pytest

import morrow

TEXTS = {
    "cp1250": ["Żarówka w latarni przy ulicy Świętokrzyskiej nie świeci", "Proszę o wywóz śmieci, już się przepełnił"],
    "cp1251": ["Не горит уличный фонарь возле нашего дома", "Пожалуйста, вывезите мусор из переполненного контейнера"],
    "cp1252": ["Die Straßenlaterne vor dem Gebäude ist defekt", "Der Mülleimer ist überfüllt, bitte prüfen"],
    "gbk": ["我家门口的路灯已经坏了三天了请尽快修理", "垃圾桶已经满了请派人来清理一下谢谢"],
    "euc-kr": ["집 앞 가로등이 사흘째 고장 나 있습니다", "쓰레기통이 가득 찼으니 빨리 치워 주세요"],
}


def lines(encoding):
    return "".join(f'"{text}",a\n' for text in TEXTS[encoding])


@pytest.mark.parametrize("encoding", TEXTS)
def test_an_encoding_is_detected_and_shown(encoding, scratch):
    corpus = morrow.read(scratch("a.csv", f"text,label\n{lines(encoding)}".encode(encoding)))
    assert list(corpus.texts) == TEXTS[encoding]
    assert TEXTS[encoding][0][:15] in corpus.notes[1] and "--encoding" in corpus.notes[1]


@pytest.mark.parametrize("counts", [(1, 1), (50, 1), (10, 50)])
@pytest.mark.parametrize("encoding", TEXTS)
def test_a_mixed_file_is_refused(encoding, counts, scratch):
    content = b"text,label\n" + lines(encoding).encode() * counts[0] + lines(encoding).encode(encoding) * counts[1]
    with pytest.raises(morrow.InputError, match=f"line {2 + 2 * counts[0]}: the byte .* is not utf-8"):
        morrow.read(scratch("a.csv", content))


def test_one_utf8_line_at_the_end_of_a_long_file_is_noticed(scratch):
    with pytest.raises(morrow.InputError, match="line 2: the byte"):
        morrow.read(scratch("a.csv", b"text,label\n" + lines("cp1252").encode("cp1252") * 2000 + "Müll,a".encode()))


def test_a_named_encoding_is_used_for_all_but_unicode_files(scratch, run):
    for encoding in ("mac-roman", "utf-8", "utf-8-sig", "utf-16"):
        path = scratch("a.csv", "text,label\nMüll,Grün\n".encode(encoding))
        assert morrow.read(path, encoding="mac-roman").texts[0] == "Müll"
        assert "Grün" in run("check", path, "--encoding", "mac-roman", "--json")[1]
    status, _, said = run("check", path, "--encoding", "klingon")
    assert status == 2 and "--encoding cannot be 'klingon'" in said
