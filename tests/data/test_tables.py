import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lnrobust.data.notes import Notes
from lnrobust.data.table import read_table
from lnrobust.study import DataOptions
from lnrobust.text import escape_cell
from tests.data.samples import (
    class_folders,
    labels_by_id,
    notes,
    picture,
    read,
    refusal,
    save,
    table_with_images,
    write_csv,
)

LABELS = ["mel", "nv"] * 10


@pytest.fixture
def table(tmp_path):
    return table_with_images(tmp_path / "set", label=LABELS)


def rewrite(table, change, encoding="utf-8"):
    table.write_bytes(change(table.read_text()).encode(encoding))
    return table


SAVED_FORMS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,\n"),
    "spaces": lambda text: text.replace(",", " , ").replace("\n", " \n "),
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "quotes": lambda text: "".join('"' + line.replace(",", '";"') + '"\n' for line in text.splitlines()),
    "row numbers": lambda text: "".join(f"{row or ''},{line}\n" for row, line in enumerate(text.splitlines())),
    "a repeated row": lambda text: text + "0.png,mel\n",
    "upper-case header": lambda text: text.replace("image,label", "IMAGE,Label"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_table_as_people_save_it_reads_like_the_clean_one(table, form):
    clean = read(table)
    data = read(rewrite(table, SAVED_FORMS[form]))
    assert (data.digest, labels_by_id(data)) == (clean.digest, labels_by_id(clean))


def test_a_workbook_reads_like_the_csv(tmp_path):
    table = table_with_images(tmp_path, label=["NA", 2] * 10)
    pd.DataFrame({"image": range(20), "label": ["NA", 2] * 10}).to_excel(tmp_path / "labels.xlsx", index=False)
    data = read(tmp_path / "labels.xlsx")
    assert (data.digest, data.classes) == (read(table).digest, ("2", "NA"))


@pytest.mark.parametrize(
    "form", ["images/{}.png", "images\\{}.png", "./images/{}.png", "{}", "{}.PNG", "C:\\set\\images\\{}.png"]
)
def test_each_row_finds_its_image(table, form):
    clean = read(table).digest
    assert read(write_csv(table, image=[form.format(row) for row in range(20)], label=LABELS)).digest == clean


def test_images_may_lie_elsewhere(table, tmp_path):
    clean, images = read(table).digest, table.parent / "images"
    elsewhere = tmp_path / "tables/labels.csv"
    for prefix in (images, "../set/images"):
        assert (
            read(write_csv(elsewhere, image=[f"{prefix}/{row}.png" for row in range(20)], label=LABELS)).digest == clean
        )
    write_csv(elsewhere, image=range(20), label=LABELS)
    assert "Set `image_folder`" in refusal(elsewhere)
    assert read(elsewhere, image_folder=str(images)).digest == clean


def test_two_files_for_one_id_are_both_named(table):
    save(table.parent / "more/3.png", picture(3))
    message = refusal(table)
    assert "images/3.png" in message
    assert "more/3.png" in message


def test_a_missing_file_is_not_taken_for_its_namesake(tmp_path):
    class_folders(tmp_path, a=10, b=9)
    names = [f"{name}/{number}.png" for name in "ab" for number in range(10)]
    assert "missing: b/9.png" in refusal(write_csv(tmp_path / "labels.csv", image=names, label=LABELS))


def test_ids_keep_their_zeros(tmp_path):
    ids = [f"{row:05}" for row in range(20)]
    for row, name in enumerate(ids):
        save(tmp_path / f"{name}.png", picture(row))
    assert sorted(labels_by_id(read(write_csv(tmp_path / "labels.csv", id=ids, label=LABELS)))) == ids


@pytest.mark.parametrize(
    "classes", [("NA", "None"), ("1.0", "2.5"), ("1", "2", "26"), ("../x", "<script>", "=1+1", "it's")]
)
def test_labels_are_kept_as_typed(tmp_path, classes):
    table = table_with_images(tmp_path, label=[escape_cell(name) for name in classes[::-1] * 10])
    assert read(table).classes == classes


def test_bad_rows_are_listed_or_counted(table):
    for row in range(7):
        (table.parent / f"images/{row}.png").unlink()
    rewrite(table, lambda text: text.replace("9.png,nv", "9.png,", 1) + "8.png,nv\n")
    assert "7 rows whose image is missing: 0.png, 1.png, 2.png, 3.png, 4.png and 2 more" in refusal(table)
    data = read(table, skip_bad_rows=True)
    assert len(labels_by_id(data)) == 12
    for line in ("7 rows whose image is missing", "1 row with the same image", "1 row with no label"):
        assert line in notes(data)
    assert ".png" not in notes(data)


@pytest.mark.parametrize("option", ["image", "label", "unit", "split", "attributes", "balance_by"])
def test_a_column_that_is_not_there_shows_those_that_are(table, option):
    assert "Choose from: image, label" in refusal(table, **{option: "absent"})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: "Study of 2024\n" + text, "remove any title"),
        (lambda text: "Study of 2024,\n\n" + text, "remove any title"),
        (lambda text: text.replace("3.png,nv", "3.png,nv, atypical", 1), "row 5 has 'atypical'"),
        (lambda text: text.replace("3.png,nv", '3.png,"nv', 1), "quotation mark"),
        (lambda text: text.replace("image,", "label,"), "'label' twice"),
        (lambda text: text.replace("label", "verdict"), "Set `label` to one of: image, verdict"),
        (lambda text: "", "has no rows"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(table, change, cause):
    assert cause in refusal(rewrite(table, change))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused(table, encoding):
    assert "Save it as 'CSV UTF-8'" in refusal(rewrite(table, lambda text: text.replace("nv", "nævus"), encoding))


def test_further_sheets_are_never_passed_over_silently(table):
    def workbook(*sheets):
        with pd.ExcelWriter(table.with_suffix(".xlsx")) as writer:
            for number, sheet in enumerate(sheets):
                sheet.to_excel(writer, sheet_name=str(number), index=False)
        return table.with_suffix(".xlsx")

    labels, cover = pd.read_csv(table), pd.DataFrame(columns=["Exported today"])
    assert "first of the workbook's 2 sheets" in notes(read(workbook(labels, cover)))
    assert "Move the table's sheet first" in refusal(workbook(cover, labels))


def test_control_characters_in_a_cell_do_not_reach_the_terminal(table):
    assert r"'\x1b[32m0.png'" in refusal(rewrite(table, lambda text: text.replace("0.png", "\x1b[32m0.png", 1)))


def test_a_damaged_workbook_is_refused(table):
    assert "as a workbook" in refusal(table.rename(table.with_suffix(".xlsx")))


def test_paths_are_rebased_only_if_they_exist_under_the_folder(table):
    options = DataOptions(source="labels.csv", metadata="absent.csv", image_folder="images").relative_to(table.parent)
    assert (options.source, options.metadata) == (str(table), "absent.csv")
    assert options.image_folder == str(table.parent / "images")


CELLS = st.text("ab1 ,;\t\"'=-\né", min_size=1, max_size=6).map(str.strip).filter(bool)


@given(rows=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), delimiter=st.sampled_from(",;\t"))
def test_any_cells_survive_writing_and_reading(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.mktemp("table") / "table.csv"
    pd.DataFrame(rows, columns=["image", "label"]).map(escape_cell).to_csv(path, sep=delimiter, index=False)
    assert list(read_table(path, Notes()).itertuples(index=False, name=None)) == rows
