//! `config.toml`: defaults for options, the theme, and keys. Its names are a contract.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Deserializer, de::Error};

use super::values::{glob, remote_shell, seconds};
use crate::system;
use crate::transport::Via;
use crate::ui::tui::{Bound, Key, Keymap, Looks, Theme};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    #[serde(deserialize_with = "theme")]
    theme: Option<String>,
    mouse: Option<bool>,
    pub record: Option<bool>,
    #[serde(deserialize_with = "via")]
    pub via: Option<Via>,
    #[serde(alias = "remote_shell", deserialize_with = "shell")]
    pub remote_shell: Option<Vec<String>>,
    pub gdb: Option<String>,
    #[serde(alias = "hang_after", deserialize_with = "duration")]
    pub hang_after: Option<Duration>,
    #[serde(alias = "user_code", deserialize_with = "globs")]
    pub user_code: Vec<String>,
    #[serde(alias = "source_map", deserialize_with = "folders")]
    pub source_map: BTreeMap<PathBuf, PathBuf>,
    keys: BTreeMap<Key, Bound>,
}

// Each value is checked while it is read, so that the error has its line.

fn theme<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(reader)?;
    load_theme(&name).map(|_| Some(name)).map_err(D::Error::custom)
}

fn via<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<Via>, D::Error> {
    Via::from_str(String::deserialize(reader)?.trim(), true)
        .map(Some)
        .map_err(|_| D::Error::custom("write auto, ssh, srun or command"))
}

fn shell<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<Vec<String>>, D::Error> {
    remote_shell(&String::deserialize(reader)?).map(Some).map_err(D::Error::custom)
}

fn duration<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<Duration>, D::Error> {
    seconds(&f64::deserialize(reader)?.to_string()).map(Some).map_err(D::Error::custom)
}

fn globs<'de, D: Deserializer<'de>>(reader: D) -> Result<Vec<String>, D::Error> {
    Vec::<String>::deserialize(reader)?.iter().map(|pattern| glob(pattern).map_err(D::Error::custom)).collect()
}

/// In TOML, a setting that is added at the end of the file lands in the last table.
fn folders<'de, D: Deserializer<'de>>(reader: D) -> Result<BTreeMap<PathBuf, PathBuf>, D::Error> {
    let folders = BTreeMap::<String, PathBuf>::deserialize(reader)?;
    match folders.keys().find(|old| !old.contains(['/', '.'])) {
        Some(name) => {
            Err(D::Error::custom(format!("'{name}' is no folder's path; settings must stand above [source-map]")))
        }
        None => Ok(folders.into_iter().map(|(old, new)| (old.into(), new)).collect()),
    }
}

fn load_theme(name: &str) -> Result<Theme, String> {
    Theme::load(name, system::config_folder().map(|folder| folder.join("themes")).as_deref())
}

impl Settings {
    /// Only a file that the user has named must exist.
    pub fn load(named: Option<&Path>) -> Result<Self, String> {
        let usual = || system::config_folder().map(|folder| folder.join("config.toml")).filter(|path| path.exists());
        named.map(Path::to_owned).or_else(usual).map_or_else(|| Ok(Self::default()), |path| system::read_toml(&path))
    }

    pub fn looks(self, theme: Option<&str>) -> Result<Looks, String> {
        Ok(Looks {
            theme: load_theme(theme.or(self.theme.as_deref()).unwrap_or(Theme::BASE))?,
            keymap: Keymap::new(self.keys),
            has_mouse: self.mouse.unwrap_or(true),
            has_colour: system::wants_colour(),
            has_unicode: system::has_unicode(),
        })
    }
}
