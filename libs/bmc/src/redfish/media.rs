//! The virtual CD drive.

use std::time::Duration;

use ferric_model::{Error, Result, Secret};
use reqwest::{Method, header};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use url::Url;

use super::{
    System,
    failure::{Failure, Outcome, Refusal},
    resources::{Action, Manager, VirtualMedia},
    transport::{Fetched, Reply, Request},
    vendors,
};

/// Some BMCs download the whole image before they answer, so an insert gets this many deadlines.
const INSERT_PATIENCE: u32 = 10;
const MOST_LINKS: usize = 32;
const LONGEST_POLL: Duration = Duration::from_secs(1);

type Drive = Fetched<VirtualMedia>;

impl System {
    /// Empties the server's CD drives, then loads the first that takes the image.
    pub async fn insert_cd(&self, image: &Secret) -> Result<()> {
        let mut first_refusal = None;
        for drive in self.empty_drives().await? {
            match self.load(&drive, image).await {
                Ok(()) => return Ok(()),
                // Some slots are listed but kept for the BMC's own console.
                Err(Failure::Refused(refusal)) => first_refusal = first_refusal.or(Some(refusal)),
                Err(failure) => return Err(failure.into()),
            }
        }
        Err(match first_refusal {
            Some(refusal) => refusal.advise(insert_advice(image)).into(),
            None => self.error(
                "has no virtual CD drive for this system. Check its licence and its virtual \
                 media settings, or choose another boot interface",
            ),
        })
    }

    /// Empties the server's CD drives. It is no error if they are empty, or if there are none.
    pub async fn eject_cd(&self) -> Result<()> {
        self.empty_drives().await.map(drop)
    }

    async fn empty_drives(&self) -> Result<Vec<Drive>> {
        let mut drives = Vec::new();
        // Each is read just before its eject, since one drive may be listed under two paths.
        for link in self.media_links().await? {
            let drive: Drive = self.bmc.follow(&link).await?;
            if drive.body.takes_cd() {
                drives.push(if drive.body.is_loaded() { self.unload(drive).await? } else { drive });
            }
        }
        Ok(drives)
    }

    /// The virtual media of the system, then those of its managers.
    async fn media_links(&self) -> Result<Vec<String>> {
        let system = self.read().await?.body;
        let mut collections = Vec::from_iter(system.virtual_media.path().map(str::to_owned));
        for link in system.links.managed_by.iter().filter_map(|l| l.path()).take(MOST_LINKS) {
            let manager = unless_missing(self.bmc.follow::<Manager>(link).await)?;
            collections
                .extend(manager.and_then(|m| m.body.virtual_media.path().map(str::to_owned)));
        }
        collections.dedup();
        let mut links = Vec::new();
        for collection in collections {
            for link in unless_missing(self.members(&collection).await)?.unwrap_or_default() {
                if links.len() == MOST_LINKS {
                    return Err(self.error(format!("lists over {MOST_LINKS} virtual media")));
                }
                if !links.contains(&link) {
                    links.push(link);
                }
            }
        }
        Ok(links)
    }

    /// Ejects, and returns the drive once it is seen to be empty.
    async fn unload(&self, drive: Drive) -> Result<Drive> {
        let action = &drive.body.actions.eject;
        let body = match action.target.get() {
            Some(_) => json!({}),
            None => json!({"Image": null, "Inserted": false}),
        };
        let old_image = Secret::new(drive.body.image.to_string());
        let outcome = self.operate(&drive, action, body, &old_image, self.bmc.deadline).await;
        let mut retry = self.bmc.retry;
        loop {
            let now: Drive = self.bmc.get(drive.url.clone()).await?;
            if !now.body.is_loaded() {
                return Ok(now);
            }
            if outcome.is_err() || !retry.again().await {
                outcome?;
                let path = drive.url.path();
                return Err(self.error(format!("accepted an eject, but {path} is still loaded")));
            }
        }
    }

    async fn load(&self, drive: &Drive, image: &Secret) -> Outcome<()> {
        let action = &drive.body.actions.insert;
        let mut body = match action.target.get() {
            Some(_) => json!({"Image": image}),
            None => json!({"Image": image, "Inserted": true, "WriteProtected": true}),
        };
        let patience = self.bmc.deadline.saturating_mul(INSERT_PATIENCE);
        let mut extras = Vec::from(vendors::insert_extras(image.expose()));
        let mut retry = self.bmc.retry;
        loop {
            let failure = match self.operate(drive, action, body.clone(), image, patience).await {
                Ok(reply) if reply.status == 202 => {
                    return self.await_loading(drive, &reply, image, patience).await;
                }
                Ok(_) => return Ok(()),
                Err(failure) => failure,
            };
            let (doubtful, ended) = match &failure {
                Failure::Refused(refusal) => {
                    let named = |extra: &mut Vec<(&str, &str)>| {
                        extra.iter().any(|(name, _)| refusal.mentions(name))
                    };
                    let wanted: Vec<_> = extras.extract_if(.., named).flatten().collect();
                    for (name, value) in &wanted {
                        body[name] = json!(value);
                    }
                    if !wanted.is_empty() {
                        continue;
                    }
                    (refusal.status.is_server_error(), refusal.is(&[500, 503]))
                }
                Failure::Broken(_) | Failure::Overdue(_) => (true, false),
                Failure::Unsent(_) | Failure::Final(_) => (false, false),
            };
            // The drive was empty, so whatever is in it now is ours.
            if doubtful && self.is_loaded(drive).await? {
                return Ok(());
            }
            // Just after an eject, some BMCs fail an insert that later succeeds.
            if !(ended && retry.again().await) {
                return Err(failure);
            }
        }
    }

    /// Waits for an insert that the BMC carries out in the background.
    async fn await_loading(
        &self,
        drive: &Drive,
        accepted: &Reply,
        image: &Secret,
        patience: Duration,
    ) -> Outcome<()> {
        let monitor = accepted.header(header::LOCATION).and_then(|link| self.bmc.link(link).ok());
        let monitor = monitor.map(|url| Request { secret: image.clone(), ..Request::get(url) });
        let start = Instant::now();
        while !self.is_loaded(drive).await? {
            if let Some(monitor) = &monitor
                && let Some(task) = unless_missing(self.bmc.call(monitor).await)?
                && let Some("Exception" | "Killed" | "Cancelled") = task.body["TaskState"].as_str()
            {
                let what = self.error("failed to load the CD after accepting it").message;
                let messages = json!({"@Message.ExtendedInfo": task.body["Messages"]});
                let secrets = [image.expose().as_str()];
                return Err(Failure::Refused(Refusal::new(
                    &what,
                    accepted.status,
                    &messages,
                    &secrets,
                )));
            }
            if start.elapsed() > patience {
                let what =
                    format!("did not load the CD within {patience:?}. {}", insert_advice(image));
                return Err(Failure::Overdue(self.error(what)));
            }
            sleep(self.bmc.retry.interval.min(LONGEST_POLL)).await;
        }
        Ok(())
    }

    async fn is_loaded(&self, drive: &Drive) -> Result<bool, Error> {
        Ok(self.bmc.get::<VirtualMedia>(drive.url.clone()).await?.body.is_loaded())
    }

    /// Posts to the action, or patches the drive on BMCs that have none.
    async fn operate(
        &self,
        drive: &Drive,
        action: &Action,
        body: Value,
        image: &Secret,
        deadline: Duration,
    ) -> Outcome<Reply> {
        let (method, url, etag) = match action.target.get() {
            Some(target) => (Method::POST, self.bmc.link(target)?, None),
            None => (Method::PATCH, drive.url.clone(), drive.etag.as_deref()),
        };
        let request = Request::new(method, url, Some(body));
        let request = Request { secret: image.clone(), deadline: Some(deadline), ..request };
        self.bmc.conditionally(request, etag).await
    }
}

/// BMCs link to resources that they do not have.
fn unless_missing<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(Failure::Refused(refusal)) if refusal.is(&[404]) => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn insert_advice(image: &Secret) -> &'static str {
    match Url::parse(image.expose()) {
        Ok(url) if url.query().is_none() && url.path().ends_with(".iso") => {
            "Check that the BMC can reach the server that holds the ISO"
        }
        _ => "Many BMCs take only a URL that ends in .iso and has no query string",
    }
}
