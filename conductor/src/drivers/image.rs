//! The image and the config drive that `instance_info` describes.

use ferric_image::{Source, checksum, config_drive};
use ferric_mesh::config::Config;
use ferric_model::{Error, Node, Result, Secret};
use ferric_proto::{from_status, image_server as contract};
use ferric_store::{Artefact, Purpose, Write};
use serde_json::{Value, json};

use crate::{Conductor, held::Held, plan::Image};

struct Wanted<'a> {
    source: Source,
    /// A digest, or the URL of a file of digests.
    checksum: Option<&'a str>,
    through_cache: bool,
}

fn read<'a>(config: &Config, node: &'a Node) -> Result<Wanted<'a>> {
    let info = &node.instance_info;
    let source = info
        .text("image_source")
        .ok_or_else(|| Error::invalid("instance_info lacks image_source."))?;
    let source: Source = source.parse().map_err(|error: Error| error.during("image_source"))?;
    let has_kernel = info.text("kernel").or(info.text("ramdisk")).is_some();
    if info.text("image_type").map_or(has_kernel, |kind| kind != "whole-disk") {
        return Err(Error::invalid(
            "Only whole-disk images can be deployed. If this is one, set image_type to whole-disk in instance_info.",
        ));
    }
    let checksum = match (info.text("image_os_hash_algo"), info.text("image_os_hash_value")) {
        (Some(_), Some(digest)) => Some(digest),
        (None, None) if source.is_file() || info.text("image_checksum").is_some() => {
            info.text("image_checksum")
        }
        _ => {
            return Err(Error::invalid(
                "instance_info needs image_checksum, or both image_os_hash_algo and image_os_hash_value.",
            ));
        }
    };
    let key = "image_download_source";
    let through_cache = match info
        .text(key)
        .or(node.driver_info.text(key))
        .unwrap_or(config.agent.image_download_source.as_str())
    {
        "local" => true,
        "http" | "swift" => source.is_file(),
        other => {
            return Err(Error::invalid(format!(
                "{key} must be http, local or swift, not {other:?}."
            )));
        }
    };
    Ok(Wanted { source, checksum, through_cache })
}

pub fn validate(config: &Config, node: &Node) -> Result<()> {
    read(config, node).map(drop)
}

/// The config drive as the client gave it, with the node's name and UUID in its metadata.
pub fn config_drive(node: &Node) -> Option<Value> {
    let mut drive =
        node.instance_info.0.get("configdrive").filter(|drive| !is_blank(drive))?.clone();
    let metadata = drive.as_object_mut().map(|drive| drive.entry("meta_data").or_insert(json!({})));
    if let Some(Value::Object(metadata)) = metadata {
        metadata.entry("uuid").or_insert(json!(node.uuid));
        if let Some(name) = &node.settings.name {
            metadata.entry("name").or_insert(json!(name));
        }
    }
    Some(drive)
}

/// Clients send `null`, `""` or `{}` for no config drive.
pub fn is_blank(drive: &Value) -> bool {
    drive.is_null() || drive == "" || drive.as_object().is_some_and(|drive| drive.is_empty())
}

/// Decoding up to 64 MiB is too long for an async thread.
pub async fn check_config_drive(drive: Value) -> Result<Value> {
    let checking = tokio::task::spawn_blocking(|| config_drive::check(&drive).map(|()| drive));
    checking.await.map_err(Error::internal)?
}

pub async fn prepare(conductor: &Conductor, held: &mut Held) -> Result<Image> {
    let node = held.node();
    if let Some(drive) = config_drive(node) {
        check_config_drive(drive).await?;
    }
    let Wanted { source, checksum, through_cache } = read(&conductor.config, node)?;
    let url = source.expose();
    let checksum = match checksum {
        Some(text) => Some(checksum::resolve(&conductor.web, text, url.as_str()).await?),
        None => None,
    };
    let weak = checksum.as_ref().is_some_and(|checksum| checksum.algorithm().name() == "md5");
    if weak && !conductor.config.agent.allow_md5_checksum {
        return Err(Error::invalid(
            "The image's checksum is MD5, which [agent] allow_md5_checksum forbids. Give its SHA-256 or SHA-512.",
        ));
    }
    let id =
        url.path().rsplit('/').find(|segment| !segment.is_empty()).unwrap_or("image").to_owned();
    if let Some(checksum) = checksum.as_ref().filter(|_| !through_cache) {
        source.probe(&conductor.web).await.map_err(|error| error.during("image_source"))?;
        let (hash_algorithm, hash) =
            (checksum.algorithm().name().to_owned(), checksum.hex().to_owned());
        return Ok(Image { id, url: url.as_str().into(), hash_algorithm, hash, retries: 0 });
    }
    let request = contract::ImageRequest {
        source: url.to_string(),
        checksum: checksum.map(|checksum| checksum.hex().to_owned()),
    };
    let reply = conductor.peers.images.prepare_image(tonic::Request::new(request)).await;
    let artefact = reply.map_err(from_status)?.into_inner();
    let hash = artefact.digests.concat();
    Ok(Image {
        id,
        url: keep(held, Purpose::Image, artefact),
        hash_algorithm: "sha256".to_owned(),
        hash,
        retries: 2,
    })
}

/// Stores what the image server prepared, and returns its URL. It is served from the next save on.
pub fn keep(held: &mut Held, purpose: Purpose, artefact: contract::Artefact) -> Secret {
    let contract::Artefact { key, url, manifest, digests } = artefact;
    let (key, manifest) = (Secret::new(key), Secret::new(manifest));
    held.open.queue(Write::PutArtefact(Artefact { purpose, key, manifest, digests }));
    Secret::new(url)
}
