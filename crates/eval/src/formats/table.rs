//! The rows of a file of JSON Lines, JSON, CSV or Parquet, each with its place.

use std::fs::File;
use std::path::Path;

use parquet::basic::Compression;
use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::Value;
use serde_json::value::RawValue;

use super::row::Row;
use super::{line_at, read_text};

type Rows = Vec<(String, Result<Row, String>)>;

pub(super) fn read(path: &Path) -> Result<Rows, String> {
    let name = path.display().to_string();
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "parquet" => parquet(path).map_err(|why| format!("{name} cannot be read as Parquet: {why}")),
        "csv" | "tsv" => separated(&name, &read_text(path)?),
        "gz" | "zip" | "zst" => Err(format!("{name} is compressed; unpack it first")),
        _ => json(&name, &read_text(path)?),
    }
}

fn json(name: &str, text: &str) -> Result<Rows, String> {
    let pieces: Vec<&str> = if text.trim_start().starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(text)
            .map_err(|error| format!("{name}, line {}: {}", error.line(), not_json(&error)))?;
        items.into_iter().map(RawValue::get).collect()
    } else if serde_json::from_str::<&RawValue>(text).is_ok() {
        vec![text.trim()]
    } else {
        text.lines().filter(|line| !line.trim().is_empty()).collect()
    };
    let (mut line, mut counted) = (1, 0);
    let rows = pieces.into_iter().map(|piece| {
        let start = piece.as_ptr().addr() - text.as_ptr().addr();
        (line, counted) = (line + line_at(&text[counted..], start - counted) - 1, start);
        let row =
            serde_json::from_str(piece).map_err(|error| not_json(&error) + "; write one object on each line");
        (format!("{name}, line {line}"), row.and_then(Row::of))
    });
    Ok(rows.collect())
}

fn not_json(error: &serde_json::Error) -> String {
    let words = error.to_string();
    let cause = words.split(" at line ").next().unwrap_or_default();
    format!("it is not JSON at column {} ({cause})", error.column())
}

fn separated(name: &str, text: &str) -> Result<Rows, String> {
    // No field's name has one of these, and spreadsheets in many countries save with semicolons.
    let delimiter =
        text.bytes().find(|byte| b",;\t\n".contains(byte)).filter(|&it| it != b'\n').unwrap_or(b',');
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(text.as_bytes());
    let not_csv = |error| format!("{name} cannot be read as CSV: {error}");
    let (header, mut rows) = (reader.headers().map_err(not_csv)?.clone(), Vec::new());
    for record in reader.records() {
        let record = record.map_err(not_csv)?;
        if record.iter().all(|cell| cell.trim().is_empty()) {
            continue;
        }
        let cells = header.iter().zip(&record).filter(|(name, _)| !name.trim().is_empty());
        let row = match record.iter().skip(header.len()).all(str::is_empty) {
            _ if delimiter == b'\t' && record.iter().any(|cell| cell.contains('\t') && cell.contains('\n')) => {
                Err("a cell starts with a quote that takes in the next lines; close it, or quote the whole cell".into())
            }
            true => Row::of(cells.collect()),
            false => Err(format!(
                "it has {} cells, and the first line has {}; quote a cell that holds a comma",
                record.len(),
                header.len()
            )),
        };
        // The reader places a record before the blank lines above it.
        let (line, byte) = record.position().map_or((0, 0), |at| (at.line() as usize, at.byte() as usize));
        let blank = text.bytes().skip(byte).take_while(|it| b"\r\n".contains(it)).filter(|&it| it == b'\n');
        rows.push((format!("{name}, line {}", line + blank.count()), row));
    }
    Ok(rows)
}

fn parquet(path: &Path) -> Result<Rows, String> {
    let read = || -> Result<Vec<Value>, Box<dyn std::error::Error + Send + Sync>> {
        let reader = SerializedFileReader::new(File::open(path)?)?;
        let columns = reader.metadata().row_groups().iter().flat_map(|group| group.columns());
        let is_known = |codec| matches!(codec, Compression::SNAPPY | Compression::UNCOMPRESSED);
        if !columns.map(|column| column.compression()).all(is_known) {
            return Err("its compression is not Snappy; save it with that, or as JSON Lines".into());
        }
        reader.get_row_iter(None)?.map(|row| Ok(row?.to_json_value())).collect()
    };
    // The library panics on some damaged files.
    let values = std::panic::catch_unwind(read).map_err(|_| "it is damaged")?.map_err(|it| it.to_string())?;
    let rows = values.into_iter().zip(1_usize..);
    Ok(rows.map(|(value, number)| (format!("{}, row {number}", path.display()), Row::of(value))).collect())
}
