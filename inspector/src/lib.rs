//! Turns a hardware inventory into proposed changes.

mod hooks;
mod inspection;
mod inventory;

use std::sync::Arc;

use ferric_mesh::{
    config::{self, Config},
    telemetry,
};
use ferric_model::Result;
use ferric_proto::{
    inspector::{Inspector, ProcessReply, ProcessRequest},
    to_status,
};
use tonic::{Request, Response, Status};

use crate::{hooks::Pipeline, inspection::Inspection};

/// The inspector service. Fails if `[inspector] hooks` has an unknown name or a wrong order.
pub fn serve(config: &Config) -> Result<Arc<dyn Inspector>> {
    let options = config.inspector.clone();
    Ok(Arc::new(Service { pipeline: Pipeline::new(&options.hooks)?, options }))
}

struct Service {
    pipeline: Pipeline,
    options: config::Inspector,
}

#[tonic::async_trait]
impl Inspector for Service {
    async fn process(
        &self,
        request: Request<ProcessRequest>,
    ) -> Result<Response<ProcessReply>, Status> {
        let request = request.into_inner();
        let span = tracing::info_span!("process inventory", node = request.node_uuid).entered();
        let outcome = Inspection::try_from(request).and_then(|mut inspection| {
            self.pipeline.run(&mut inspection, &self.options)?;
            Ok(Response::new(inspection.into()))
        });
        // The message may quote whatever the ramdisk sent.
        outcome
            .inspect_err(|error| telemetry::fail(&span, <&str>::from(error.class)))
            .map_err(to_status)
    }
}
