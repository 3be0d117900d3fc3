//! Sheets of workbooks give what their CSV gives.

use std::io::{Cursor, Write};

use crate::files::{MODEL, POLICY, START};
use crate::support::{Desk, number};

/// The cells of some CSV, from C3 on, below a title and with a note in the margin.
pub fn sheet_of(csv: &str) -> Vec<u8> {
    let cell = |place: String, text: &str| match text.parse::<f64>() {
        Ok(_) => format!("<c r=\"{place}\"><v>{text}</v></c>"),
        Err(_) => format!("<c r=\"{place}\" t=\"inlineStr\"><is><t>{text}</t></is></c>"),
    };
    let mut rows = format!("<row r=\"1\">{}</row>", cell("A1".to_owned(), "Ward 7"));
    for (row, line) in (3..).zip(csv.lines()) {
        let cells: String =
            ('C'..).zip(line.split(',')).map(|(column, text)| cell(format!("{column}{row}"), text)).collect();
        let margin = if row == 4 { cell("XFD4".to_owned(), "check this") } else { String::new() };
        rows += &format!("<row r=\"{row}\">{cells}{margin}</row>");
    }
    format!("<worksheet><sheetData>{rows}</sheetData></worksheet>").into()
}

pub fn workbook(sheets: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, bytes: &[u8]| {
        let stored =
            zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        zip.start_file(name, stored).unwrap();
        zip.write_all(bytes).unwrap();
    };
    let site = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |id: &str, kind: &str, target: &str| {
        format!("<Relationship Id=\"{id}\" Type=\"{site}/{kind}\" Target=\"{target}\"/>")
    };
    let (mut links, mut names) = (String::new(), String::new());
    for (id, (name, sheet)) in (1..).zip(sheets) {
        links += &link(name, "worksheet", &format!("worksheets/{name}.xml"));
        names += &format!("<sheet name=\"{name}\" sheetId=\"{id}\" r:id=\"{name}\"/>");
        add(&format!("xl/worksheets/{name}.xml"), sheet);
    }
    add(
        "_rels/.rels",
        format!("<Relationships>{}</Relationships>", link("r", "officeDocument", "xl/workbook.xml"))
            .as_bytes(),
    );
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>").as_bytes());
    add(
        "xl/workbook.xml",
        format!("<workbook xmlns:r=\"{site}\"><sheets>{names}</sheets></workbook>").as_bytes(),
    );
    zip.finish().unwrap().into_inner()
}

#[test]
fn every_table_may_be_a_sheet_and_a_choice_between_sheets_is_not_guessed() {
    let desk = Desk::new();
    let tables = [("model", MODEL), ("policy", POLICY), ("start", START)];
    tables.iter().for_each(|(name, csv)| _ = desk.write(name, csv));
    desk.write("all.xlsx", workbook(&tables.map(|(name, csv)| (name, sheet_of(csv)))));
    desk.write("one.xlsx", workbook(&[("notes", sheet_of("about,this")), ("model", sheet_of(MODEL))]));
    let value =
        |files: &str| number(&desk.json(&format!("evaluate {files} --horizon 2 --radius 0.1"), 0), "reward");
    let expected = value("model --policy policy --start start");
    assert_eq!(value("all.xlsx#model --policy all.xlsx#Policy --start all.xlsx#start"), expected);
    assert_eq!(value("one.xlsx --policy policy --start start"), expected);
    desk.assert_refused("solve all.xlsx --horizon 2", 1, &["several sheets", "all.xlsx#model"]);
    desk.assert_refused("solve all.xlsx#plan --horizon 2", 1, &["no sheet 'plan'", "model, policy, start"]);
    desk.assert_refused("solve all.xlsx#model --horizon 2 --policy-out all.xlsx", 1, &["is an input"]);
    desk.write("bad.xlsx", workbook(&[("model", sheet_of(&MODEL.replace("0.75", "#DIV/0!")))]));
    desk.assert_refused("solve bad.xlsx --horizon 2", 1, &["line 5", "#DIV/0!"]);
}
