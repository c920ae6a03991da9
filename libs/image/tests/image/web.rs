//! A web server whose files a test can change.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    body::Body,
    http::{Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use ferric_image::Source;
use ferric_mesh::http::Trust;
use tokio::net::TcpListener;

type Page = Box<dyn Fn(&Method) -> Response + Send>;

#[derive(Default)]
struct Site {
    pages: HashMap<String, Page>,
    gets: usize,
}

pub struct Web {
    port: u16,
    site: Arc<Mutex<Site>>,
}

pub fn client() -> reqwest::Client {
    ferric_mesh::http::client(Trust::System).unwrap().no_proxy().build().unwrap()
}

impl Web {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let web = Self { port: listener.local_addr().unwrap().port(), site: Arc::default() };
        let site = web.site.clone();
        let router = Router::new().fallback(async move |method: Method, uri: Uri| {
            let mut site = site.lock().unwrap();
            site.gets += usize::from(method == Method::GET);
            let page = site.pages.get(&uri.path()[1..]);
            page.map_or(StatusCode::NOT_FOUND.into_response(), |page| page(&method))
        });
        tokio::spawn(async { axum::serve(listener, router).await });
        web
    }

    /// With credentials, which no message may repeat.
    pub fn url(&self, name: &str) -> String {
        format!("http://me:hunter2@127.0.0.1:{}/{name}?signature=hunter2", self.port)
    }

    pub fn page(&self, name: &str, page: impl Fn(&Method) -> Response + Send + 'static) -> Source {
        self.site.lock().unwrap().pages.insert(name.to_owned(), Box::new(page));
        self.url(name).parse().unwrap()
    }

    pub fn file(
        &self,
        name: &str,
        headers: &[(&'static str, &'static str)],
        body: &[u8],
    ) -> Source {
        let (headers, body) = (headers.to_vec(), body.to_vec());
        self.page(name, move |_| {
            let response = headers.iter().fold(Response::builder(), |it, (k, v)| it.header(*k, *v));
            response.body(Body::from(body.clone())).unwrap()
        })
    }

    pub fn gets(&self) -> usize {
        self.site.lock().unwrap().gets
    }
}
