//! What is wrong with one field of an object.

#[derive(Clone, Debug, PartialEq)]
pub struct Defect {
    /// The keys and list positions that lead to the field.
    pub path: Vec<String>,
    pub kind: DefectKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DefectKind {
    /// The key resembles this key, which the object lacks.
    Misspelt { meant: String },
    /// The key belongs one level up, or one level down under this key.
    Misplaced { under: Option<String> },
    /// The kind has no such key, nor one like it.
    UnknownKey,
    /// A number or a boolean stands where text belongs. It is read as the text that was meant.
    Unquoted { value: String },
    /// A variable stands where something other than text belongs. The field is read as absent.
    Unfilled { variable: String },
    /// The key stands twice, with different values. The later one counts.
    Repeated,
    /// An API server would refuse the field. The object can be read all the same.
    Refused { cause: String },
    /// The object cannot be read, and no API server would take it.
    Invalid { cause: String },
}

impl Defect {
    pub fn at(path: &[&str], kind: DefectKind) -> Self {
        Self { path: path.iter().map(|key| (*key).to_owned()).collect(), kind }
    }

    pub fn invalid(path: &[&str], cause: String) -> Self {
        Self::at(path, DefectKind::Invalid { cause })
    }

    pub fn keys(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }

    /// As `kubectl` writes it: `spec.ports[0].name`.
    pub fn field(&self) -> String {
        let part = |key: &String| if key.parse::<usize>().is_ok() { format!("[{key}]") } else { format!(".{key}") };
        self.path.iter().map(part).collect::<String>().trim_start_matches('.').to_owned()
    }

    pub fn is_invalid(&self) -> bool {
        matches!(self.kind, DefectKind::Invalid { .. })
    }
}
