//! Where an image comes from, and the rules for reaching it.

use std::{
    fmt,
    fs::{self, File},
    path::{Component, Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use ferric_mesh::http::{describe, redact};
use ferric_model::{Error, Result};
use reqwest::{Client, Method, Response, StatusCode, header::ACCEPT_ENCODING};
use serde::{Deserialize, Serialize};
use url::Url;

const MAX_URL_LENGTH: usize = 8192;
const PROBE_DEADLINE: Duration = Duration::from_secs(60);

/// Closed to file URLs whatever the configuration allows.
const SYSTEM_DIRECTORIES: &[&str] = &["/boot", "/dev", "/etc", "/proc", "/run", "/sys"];

/// An http, https or file URL. It prints without userinfo or query, and serialises whole.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Source(Url);

impl Source {
    pub fn is_file(&self) -> bool {
        self.0.scheme() == "file"
    }

    /// The whole URL, with any credentials.
    pub fn expose(&self) -> &Url {
        &self.0
    }

    /// Asks a web server, by HEAD, whether it has the image.
    ///
    /// A file is not looked at: it lies on the image server's host, where [`Self::open`] judges it.
    pub async fn probe(&self, client: &Client) -> Result<()> {
        if self.is_file() {
            return Ok(());
        }
        let status = self.request(client, Method::HEAD, PROBE_DEADLINE).await?.status();
        // A base URL, as installers take, names a directory, which servers often refuse to list.
        let unlisted = status == StatusCode::FORBIDDEN && self.0.as_str().ends_with('/');
        if status == StatusCode::OK || unlisted {
            Ok(())
        } else {
            Err(self.refusal(Method::HEAD, status))
        }
    }

    /// Opens a file source if, with links resolved, it is a regular file under one of `allowed`.
    /// This blocks.
    pub fn open(&self, allowed: &[PathBuf]) -> Result<File> {
        let named = self.path()?;
        let outside = || {
            Error::invalid(format!(
                "{self} is not under a directory listed in [conductor] file_url_allowed_paths"
            ))
        };
        let unreadable = |error| Error::invalid(format!("Cannot read {self}: {error}"));
        let roots: Vec<_> = allowed.iter().filter_map(|root| root.canonicalize().ok()).collect();

        let path = match named.canonicalize() {
            Ok(path) => path,
            // Whether a file exists elsewhere is not the caller's to learn.
            Err(error) => {
                let nearest = named.ancestors().find_map(|parent| parent.canonicalize().ok());
                let inside = nearest.is_some_and(|parent| is_under(&parent, &roots));
                return Err(if inside { unreadable(error) } else { outside() });
            }
        };
        if !is_under(&path, &roots) {
            return Err(outside());
        }
        if is_under(&path, SYSTEM_DIRECTORIES) {
            return Err(Error::invalid(format!(
                "{self} is in a system directory, which no file URL may name"
            )));
        }
        // Asked before opening, because opening a pipe would wait for a writer.
        if !fs::metadata(&path).map_err(unreadable)?.is_file() {
            return Err(Error::invalid(format!("{self} is not a regular file")));
        }
        File::open(path).map_err(unreadable)
    }

    /// A successful response whose body is yet to be read. The caller sets the body's deadline.
    pub(crate) async fn get(&self, client: &Client, deadline: Duration) -> Result<Response> {
        let response = self.request(client, Method::GET, deadline).await?;
        match response.status() {
            StatusCode::OK => Ok(response),
            status => Err(self.refusal(Method::GET, status)),
        }
    }

    pub(crate) async fn request(
        &self,
        client: &Client,
        method: Method,
        deadline: Duration,
    ) -> Result<Response> {
        let request = client.request(method, self.0.clone()).header(ACCEPT_ENCODING, "identity");
        match tokio::time::timeout(deadline, request.send()).await {
            Ok(response) => response.map_err(|error| self.failure(describe(&error))),
            Err(_) => Err(self.failure(format!("no answer in {deadline:?}"))),
        }
    }

    pub(crate) fn failure(&self, cause: impl fmt::Display) -> Error {
        Error::hardware(format!("Cannot fetch {self}: {cause}"))
    }

    fn refusal(&self, method: Method, status: StatusCode) -> Error {
        let advice = match status.as_u16() {
            401 | 403 => "; check the URL's credentials and the file's permissions",
            404 | 410 => "; check the URL",
            _ => "",
        };
        self.failure(format!("the server answered {method} with {status}{advice}"))
    }

    fn path(&self) -> Result<PathBuf> {
        let path = self.is_file().then(|| self.0.to_file_path().ok()).flatten();
        path.filter(|path| !path.components().any(|part| part == Component::ParentDir))
            .ok_or_else(|| Error::invalid("A file URL must have the form file:///absolute/path"))
    }
}

fn is_under(path: &Path, directories: &[impl AsRef<Path>]) -> bool {
    directories.iter().any(|directory| path.starts_with(directory))
}

impl FromStr for Source {
    type Err = Error;

    /// Errors never quote the text, which may hold credentials.
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.len() > MAX_URL_LENGTH {
            return Err(Error::invalid(format!("The URL is over {MAX_URL_LENGTH} bytes long")));
        }
        if text.contains(char::is_control) {
            return Err(Error::invalid("The URL contains a control character"));
        }
        let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        if !matches!(scheme.as_deref(), Some("http" | "https" | "file")) {
            return Err(Error::invalid("Expected a URL that starts http://, https:// or file://"));
        }
        let url = Url::parse(text)
            .map_err(|error| Error::invalid(format!("The URL is malformed: {error}")))?;
        let source = Self(url);
        if source.is_file() {
            source.path()?;
        }
        Ok(source)
    }
}

impl TryFrom<String> for Source {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&redact(&self.0))
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
