import csv

import pytest

from mien.formats.labels import read_dataset, write_dataset

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("image,x0,y0,x1,y1\na.png,1.5,2,3,4", ("0", "1")),
        ("File Name,X10,X2,Y10,Y2\na.png,3,1.5,4,2", ("2", "10")),
        (",path,tip_x,tip_y,base.x,base.y,year,sex\n0,a.png,1.5,2,3,4,2020,f", ("tip", "base")),
        ("IMAGE\ttipX\ttipY\tx_base (px)\ty_base (px)\r\na.png\t1.5\t2\t3\t4\r\n", ("tip", "base")),
        ("\ufeffsep=;\nFile:;wings\n;;\nimage;a_x;a_y;b_x;b_y\n\na.png;1,5;2;3;4;\n;;;;\n", ("a", "b")),
        ('image, a_x, a_y, b_x, b_y\n# checked\na.png, "1,5", 2, 3, 4', ("a", "b")),
        ("image,landmark,x,y\na.png,10.0,3,4\na.png,2.0,1.5,2", ("2", "10")),
        ("image,name,x,y\na.png,a,1.5,2\nimage,name,x,y\na.png,b,3,4", ("a", "b")),
        ('"id","X0","Y0","X1","Y1"\n"a.png",1.5,2,3,4', ("0", "1")),
        ("id,X0,Y0,X1,Y1\na,1.5,2,3,4", ("0", "1")),
        ('"",X0,Y0,X1,Y1\na.png,1.5,2,3,4', ("0", "1")),
        (" ,Label,X,Y\n1,a.png,1.5,2\n2,a.png,3,4", ("0", "1")),
        ("image,tip_x,Tip_y,X01,Y1\na.png,1.5,2,3,4", ("tip", "01")),
        ("image,label,x,y\na.png,a,1.5,2\na.png,b,3,4", ("a", "b")),
        ("image,X,Y\na.png,1.5,2\na.png,3,4", ("0", "1")),
    ],
)
def test_layouts_of_points(read, text, names):
    dataset = read("t.csv", text)
    assert dataset.point_names == names
    assert dataset[0].points.tolist() == [[[1.5, 2], [3, 4]]]
    assert dataset[0].boxes is None


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y,w,h\na.png,1,2,3,4",
        "image,cx,cy,w,h\na.png,2.5,4,3,4",
        "image,x_center,y_center,width,height\na.png,2.5,4,3,4",
        "image,bbox_x,bbox_y,bbox_width,bbox_height\na.png,1,2,3,4",
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,100,80,car,1,2,4,6",
        "image,left,top,width,height,point,x,y\na.png,1,2,3,4,a,5,6\na.png,1,2,3,4,b,7,8",
    ],
)
def test_layouts_of_boxes(read, text):
    assert read("t.csv", text)[0].boxes.tolist() == [[1, 2, 3, 4]]


def test_missing_and_uncertain_points(read):
    wide = "image,a_x,a_y,a_weight,b_x,b_y,b_visible\na.png,1,2,0.5,0,0,0\na.png,,,,3,4,TRUE"
    long = "image,object,point,x,y,weight\na.png,1,a,1,2,0.5\na.png,2,b,3,4,\na.png,2,a,NA,NA,"
    for text in (wide, long):
        assert read("t.csv", text)[0].weights.tolist() == [[0.5, 0], [0, 1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image;x0;y0\na.png;1,234;2", "t.csv:2: '1,234' could be a decimal or thousands"),
        ("image;x0;y0\na.png;1.234;2,5", "t.csv:2: '1.234' could be a decimal or thousands"),
        ("image,x0,y0\na.png,1,5,2,5", "t.csv:2: expected 3 cells, got 5"),
        ("image,x0,y0\na.png,1,", "both an x and a y"),
        ("image,x1,y1,x2,y2\na.png,1,2,3,4", "a box or two points"),
        ("image,a_x,a_y,b_x\na.png,1,2,3", "'b_x' has no partner"),
        ("image,a_x,a_y,a_x\na.png,1,2,3", "several columns"),
        ("image,point,x,y\na.png,a,1,2\na.png,a,3,4", "more than once"),
        ("image,object,id,x,y\na.png,1,1,1,2\na.png,2,2,3,4\nb.png,1,3,3,4", "no two objects"),
        ("image,width,height,x0,y0\na.png,50,40,1,2", "50x40"),
        ('image,x0,y0,note\na.png,1,2,"open\nb.png,1,2,', "line 2 is not valid CSV"),
        (
            "image,x,y,w,h,class\na.png,1,2,3,4,a\na.png,1,2,3,4,\na.png,1,2,3,4,b",
            "t.csv:3: the row has no class",
        ),
        ("a.png,1,2", "no header row"),
    ],
)
def test_doubtful_tables_are_refused(refusal, text, cause):
    assert cause in refusal("t.csv", text)


def test_no_text_starts_a_formula(tmp_path, picture):
    dataset = read_dataset([picture("=1+1.png")], points=[[[1, 2]] * 3], point_names=["=a", "@b", "\t+c"])
    write_dataset(dataset, tmp_path / "t.csv")
    header, row = csv.reader((tmp_path / "t.csv").read_text().splitlines())
    assert header[1::2] == ["'=a_x", "'@b_x", "'\t+c_x"]
    assert row[0] == "./=1+1.png"


def pets(heading, values=("cat", "dog")):
    return (
        f"image,xmin,ymin,xmax,ymax,{heading}\na.png,10,10,50,50,{values[0]}\nb.png,10,10,70,70,{values[1]}\n"
    )


@pytest.mark.parametrize(
    "heading",
    [
        "label",
        "Class Name",
        "class_id",
        "category_id",
        "LabelName",
        "cls",
        "name",
        "object",
        "type",
        "species",
    ],
)
def test_a_class_column_keeps_cats_and_dogs_apart(read, refusal, heading):
    assert "several categories ('cat', 'dog')" in refusal("t.csv", pets(heading))
    assert [len(image.boxes) for image in read("t.csv", pets(heading), category="dog")] == [0, 1]


def test_an_unused_column_of_text_is_named(read):
    with pytest.warns(UserWarning, match=r"column 'cell_type' \('cat', 'dog'\) is not used"):
        read("t.csv", pets("cell_type"))
    for harmless in (("1e3", "2.5"), ("Ann", "Ann")):
        assert read("t.csv", pets("other", harmless)).object_count == 2


def test_words_that_differ_within_an_image_are_not_taken_for_one_class(read, refusal):
    table = "image,cell,x,y,w,h\na.png,{},1,2,30,30\na.png,{},40,2,30,30".format
    assert "column 'cell' ('WBC', 'RBC') looks like classes" in refusal("t.csv", table("WBC", "RBC"))
    for cells, category in ((("WBC", "RBC"), "*"), (("blurred", ""), None), (("cell 1", "cell 2"), None)):
        with pytest.warns(UserWarning, match="is not used"):
            assert read("t.csv", table(*cells), category=category).object_count == 2


def test_another_spelling_of_the_chosen_class_is_named(read):
    with pytest.warns(UserWarning, match="'Cat' are left out"):
        assert read("t.csv", pets("class", ("cat", "Cat")), category="cat").object_count == 1
