//! Ports.

use chrono::NaiveDateTime;
use diesel::prelude::*;
use ferric_model::{Error, ErrorClass, Ident, Port, PortId, PortSettings, Result, now};
use uuid::Uuid;

use crate::{
    Happening, Store,
    columns::{from_json, from_time, parsed, to_json},
    connection::Db,
    database::{Failure, Outcome},
    events,
    schema::ports,
};

#[derive(Queryable, Selectable)]
#[diesel(table_name = ports)]
pub struct PortRow {
    id: i64,
    uuid: String,
    created_at: NaiveDateTime,
    updated_at: Option<NaiveDateTime>,
    internal_info: String,
    #[diesel(embed)]
    settings: SettingsRow,
}

#[derive(Queryable, Selectable, Insertable, AsChangeset)]
#[diesel(table_name = ports, treat_none_as_null = true, treat_none_as_default_value = false)]
pub struct SettingsRow {
    node_uuid: String,
    address: String,
    name: Option<String>,
    description: Option<String>,
    extra: String,
    local_link_connection: String,
    pxe_enabled: bool,
    physical_network: Option<String>,
    is_smartnic: bool,
    vendor: Option<String>,
    category: Option<String>,
    available_for_dynamic_portgroup: bool,
}

impl SettingsRow {
    fn new(settings: PortSettings) -> Result<Self> {
        Ok(Self {
            node_uuid: settings.node_uuid.to_string(),
            address: settings.address.to_string(),
            name: settings.name,
            description: settings.description,
            extra: to_json(&settings.extra)?,
            local_link_connection: to_json(&settings.local_link_connection)?,
            pxe_enabled: settings.pxe_enabled,
            physical_network: settings.physical_network,
            is_smartnic: settings.is_smartnic,
            vendor: settings.vendor,
            category: settings.category,
            available_for_dynamic_portgroup: settings.available_for_dynamic_portgroup,
        })
    }

    fn refusal(&self, uuid: Uuid, cause: diesel::result::Error) -> Failure {
        Failure::or_duplicate(cause, |column| match (column, &self.name) {
            ("address", _) => format!("A port with MAC address {} already exists.", self.address),
            ("name", Some(name)) => format!("A port with name {name} already exists."),
            _ => format!("A port with UUID {uuid} already exists."),
        })
    }
}

impl TryFrom<PortRow> for Port {
    type Error = Error;

    fn try_from(row: PortRow) -> Result<Self> {
        let settings = row.settings;
        Ok(Self {
            id: PortId(row.id),
            uuid: parsed(&row.uuid)?,
            created_at: row.created_at.and_utc(),
            updated_at: from_time(row.updated_at),
            internal_info: from_json(&row.internal_info)?,
            settings: PortSettings {
                node_uuid: parsed(&settings.node_uuid)?,
                address: parsed(&settings.address)?,
                name: settings.name,
                description: settings.description,
                extra: from_json(&settings.extra)?,
                local_link_connection: from_json(&settings.local_link_connection)?,
                pxe_enabled: settings.pxe_enabled,
                physical_network: settings.physical_network,
                is_smartnic: settings.is_smartnic,
                vendor: settings.vendor,
                category: settings.category,
                available_for_dynamic_portgroup: settings.available_for_dynamic_portgroup,
            },
        })
    }
}

fn not_found(port: impl std::fmt::Display) -> Error {
    ErrorClass::NotFound.error(format!("Port {port} could not be found."))
}

fn find(db: &mut Db, ident: &Ident) -> Outcome<Port> {
    let rows = ports::table.select(PortRow::as_select());
    let row = match ident {
        Ident::Uuid(uuid) => rows.filter(ports::uuid.eq(uuid.to_string())).get_result(db),
        Ident::Name(name) => rows.filter(ports::name.eq(name)).get_result(db),
    };
    Ok(row.optional()?.ok_or_else(|| not_found(ident))?.try_into()?)
}

pub fn insert(db: &mut Db, port: Uuid, settings: &PortSettings, request_id: &str) -> Outcome<()> {
    let row = SettingsRow::new(settings.clone())?;
    let values = (
        ports::uuid.eq(port.to_string()),
        ports::created_at.eq(now().naive_utc()),
        ports::internal_info.eq("{}"),
        &row,
    );
    let inserted = diesel::insert_into(ports::table).values(values).execute(db);
    inserted.map_err(|cause| row.refusal(port, cause))?;
    events::record(db, settings.node_uuid, request_id, &Happening::PortCreated { port })
}

#[diesel::dsl::auto_type]
fn of_node(node: Uuid, port: Uuid) -> _ {
    let (node, port): (String, String) = (node.to_string(), port.to_string());
    ports::table.filter(ports::uuid.eq(port).and(ports::node_uuid.eq(node)))
}

pub fn update(
    db: &mut Db,
    node: Uuid,
    port: Uuid,
    settings: &PortSettings,
    request_id: &str,
) -> Outcome<()> {
    let row = SettingsRow::new(settings.clone())?;
    let changes = (ports::updated_at.eq(now().naive_utc()), &row);
    let matched = diesel::update(of_node(node, port)).set(changes).execute(db);
    if matched.map_err(|cause| row.refusal(port, cause))? == 0 {
        return Err(not_found(port).into());
    }
    events::record(db, node, request_id, &Happening::PortUpdated { port })
}

pub fn delete(db: &mut Db, node: Uuid, port: Uuid, request_id: &str) -> Outcome<()> {
    if diesel::delete(of_node(node, port)).execute(db)? == 0 {
        return Err(not_found(port).into());
    }
    events::record(db, node, request_id, &Happening::PortDeleted { port })
}

impl Store {
    /// Adding a port disturbs no operation, so it needs neither the node's lock nor its version.
    pub async fn create_port(
        &self,
        uuid: Uuid,
        settings: PortSettings,
        request_id: String,
    ) -> Result<Port> {
        self.database
            .write(move |db| {
                insert(db, uuid, &settings, &request_id)?;
                find(db, &uuid.into())
            })
            .await
    }

    pub async fn port(&self, ident: &Ident) -> Result<Port> {
        let ident = ident.clone();
        self.database.read(move |db| find(db, &ident)).await
    }
}
