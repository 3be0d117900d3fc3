//! NumPy archives in every usual type and order, written here byte by byte.

use std::io::{Cursor, Write};

use zip::CompressionMethod;
use zip::write::SimpleFileOptions;

use crate::support::{Desk, number};

/// A `.npy` file. `kind` is a description such as `<f8`, and `shape` a Python tuple.
pub fn array(kind: &str, shape: &str, column_major: bool, numbers: &[f64]) -> Vec<u8> {
    let order = if column_major { "True" } else { "False" };
    let header = format!("{{'descr': '{kind}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    let encode = |&number: &f64| {
        let mut bytes = match &kind[1..] {
            "f8" => number.to_le_bytes().to_vec(),
            "f4" => (number as f32).to_le_bytes().to_vec(),
            "f2" => half::f16::from_f64(number).to_le_bytes().to_vec(),
            whole => (number as i64).to_le_bytes()[..whole[1..].parse().unwrap()].to_vec(),
        };
        if kind.starts_with('>') {
            bytes.reverse();
        }
        bytes
    };
    let data: Vec<u8> = numbers.iter().flat_map(encode).collect();
    [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), &data].concat()
}

pub fn archive<N: AsRef<str>>(arrays: &[(N, Vec<u8>)], compressed: bool) -> Vec<u8> {
    let method = if compressed { CompressionMethod::Deflated } else { CompressionMethod::Stored };
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in arrays {
        let options = SimpleFileOptions::default().compression_method(method);
        zip.start_file(format!("{}.npy", name.as_ref()), options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// From state 0, two steps earn 0.25 (-2 + 1.75) + 0.75 (3 + 1).
pub fn model(ids: &str, floats: &str, shape: &str, column_major: bool) -> Vec<(&'static str, Vec<u8>)> {
    let column = |kind: &str, numbers: [f64; 3]| array(kind, shape, column_major, &numbers);
    vec![
        ("state", column(ids, [0.0, 0.0, 100.0])),
        ("Action", column(ids, [1.0, 1.0, 0.0])),
        ("next_state", column(ids, [0.0, 100.0, 100.0])),
        ("probability", column(floats, [0.25, 0.75, 1.0])),
        ("reward", column(if ids.contains('i') { ids } else { floats }, [-2.0, 3.0, 1.0])),
        ("terminated", column("|b1", [0.0; 3])),
    ]
}

#[test]
fn every_type_order_and_compression_gives_the_same_model() {
    let desk = Desk::new();
    let ids = ["|i1", "<i2", ">i2", "<i4", "<i8", ">i8", "|u1", "<u2", ">u4", "<u8", "<f2", "<f4", ">f8"];
    let floats = ["<f8", "<f4", "<f2", ">f8", ">f4"];
    for (index, ids) in ids.into_iter().cycle().take(4 * ids.len()).enumerate() {
        let (floats, shape) = (floats[index % 5], ["(3,)", "(3, 1)", "(1, 3)"][index % 3]);
        desk.write("m.npz", archive(&model(ids, floats, shape, index % 4 < 2), index % 2 == 0));
        let found = number(&desk.json("solve m.npz --horizon 2 --start 0", 0), "reward");
        assert_eq!(found, 0.25 * (-2.0 + 1.75) + 0.75 * 4.0, "{ids} {floats} {shape}");
    }
}

#[test]
fn a_faulty_archive_is_refused_by_array_and_element() {
    let desk = Desk::new();
    let with = |name: &'static str, bytes: Vec<u8>| {
        let mut arrays = model("<i8", "<f8", "(3,)", false);
        arrays.retain(|(other, _)| *other != name);
        archive(&[arrays, vec![(name, bytes)]].concat(), false)
    };
    let mut damaged = with("reward", array("<f8", "(3,)", false, &[1.5; 3]));
    let place = damaged.windows(8).position(|bytes| bytes == 1.5f64.to_le_bytes()).unwrap();
    damaged[place] ^= 1;
    for (content, phrases) in [
        (with("format_version", array("<i8", "()", false, &[2.0])), &["newer rcmdp"][..]),
        (with("reward", array("<f8", "(2,)", false, &[0.0; 2])), &["'reward' has 2 entries"]),
        (with("reward", array("|O8", "(3,)", false, &[0.0; 3])), &["'reward'", "astype"]),
        (damaged, &["'reward'", "damaged"]),
        (b"state,action".to_vec(), &["m.npz", "not from NumPy"]),
        (with("probability", array("<f8", "(3,)", false, &[0.25, -1.0, f64::NAN])), &["element 1", "is -1"]),
    ] {
        desk.write("m.npz", content);
        desk.assert_refused("solve m.npz --horizon 1", 1, phrases);
    }
    assert_eq!(desk.json("check m.npz", 1)["fault_count"], 2);
}
