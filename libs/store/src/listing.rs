//! Filtered, sorted pages of nodes and ports.

use diesel::{
    dsl::sql,
    prelude::*,
    sql_types::{Bool, Nullable, Text},
};
use ferric_model::{Error, Fault, InterfaceKind, MacAddress, Node, Port, ProvisionState, Result};
use uuid::Uuid;

use crate::{
    Store,
    columns::{each, to_text},
    connection::Backend,
    node_row::NodeRow,
    ports::PortRow,
    schema::{nodes, ports},
};

/// Every condition that is set must hold.
#[derive(Clone, Debug, Default)]
pub struct NodeFilter {
    pub associated: Option<bool>,
    pub conductor_group: Option<String>,
    /// Literal text, in any letter case.
    pub description_contains: Option<String>,
    pub driver: Option<String>,
    pub fault: Option<Fault>,
    pub has_parent: Option<bool>,
    pub instance_name: Option<String>,
    pub instance_uuid: Option<Uuid>,
    pub lessee: Option<String>,
    pub maintenance: Option<bool>,
    pub owner: Option<String>,
    pub parent_node: Option<Uuid>,
    /// The owner or the lessee.
    pub project: Option<String>,
    pub provision_states: Option<Vec<ProvisionState>>,
    pub resource_class: Option<String>,
    pub retired: Option<bool>,
    pub sharded: Option<bool>,
    pub shards: Option<Vec<String>>,
}

/// Every condition that is set must hold.
#[derive(Clone, Debug, Default)]
pub struct PortFilter {
    pub address: Option<MacAddress>,
    pub conductor_groups: Option<Vec<String>>,
    /// Literal text, in any letter case.
    pub description_contains: Option<String>,
    pub node_uuid: Option<Uuid>,
    pub shards: Option<Vec<String>>,
}

/// The default is every row, oldest first.
#[derive(Clone, Debug, Default)]
pub struct Page {
    pub limit: Option<u32>,
    /// The row number of the last item on the previous page.
    pub after: Option<i64>,
    /// A field's name. Nulls come first, and ties go by row number.
    pub sort_key: Option<String>,
    pub descending: bool,
}

const NODE_SORT_KEYS: &str = "uuid created_at updated_at reservation name description driver \
    instance_uuid instance_name resource_class conductor_group shard owner lessee parent_node \
    maintenance maintenance_reason protected protected_reason retired retired_reason \
    automated_clean disable_power_off provision_state target_provision_state provision_updated_at \
    power_state target_power_state last_error fault boot_mode secure_boot inspection_started_at \
    inspection_finished_at";

const PORT_SORT_KEYS: &str = "uuid created_at updated_at node_uuid address name description \
    pxe_enabled physical_network is_smartnic vendor category available_for_dynamic_portgroup";

#[diesel::declare_sql_function]
extern "SQL" {
    fn lower(text: Nullable<Text>) -> Nullable<Text>;
    fn instr(text: Nullable<Text>, part: Nullable<Text>) -> diesel::sql_types::BigInt;
}

/// Adds `condition` to the query for each filter value that is set.
macro_rules! narrow {
    ($query:ident; $($value:pat = $option:expr => $condition:expr,)*) => {
        $(if let Some($value) = $option {
            $query = $query.filter($condition);
        })*
    };
}

/// Applies a [`Page`] to a boxed query. `$key` is the SQL to sort by, if not the row number.
macro_rules! paginate {
    ($query:ident, $table:ident, $page:ident, $key:ident) => {
        if let Some(key) = &$key {
            narrow!($query; id = $page.after => sql::<Bool>(&$page.beyond(stringify!($table), key, id)),);
            let direction = if $page.descending { "DESC" } else { "ASC" };
            $query = $query.order(sql::<Text>(&format!("{key} {direction}, id {direction}")));
        } else if $page.descending {
            narrow!($query; id = $page.after => $table::id.lt(id),);
            $query = $query.order($table::id.desc());
        } else {
            narrow!($query; id = $page.after => $table::id.gt(id),);
            $query = $query.order($table::id.asc());
        }
        if let Some(limit) = $page.limit {
            $query = $query.limit(limit.into());
        }
    };
}

impl Page {
    /// The SQL for the sort key. It comes from our own lists, never from the caller's text.
    fn key(
        &self,
        columns: &str,
        others: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<String>> {
        let Some(key) = self.sort_key.as_deref().filter(|key| *key != "id") else {
            return Ok(None);
        };
        let column = columns.split_whitespace().find(|column| *column == key);
        let unknown = || Error::invalid(format!("The sort_key {key:?} is not a field to sort by."));
        column.map(str::to_owned).or_else(|| others(key)).map(Some).ok_or_else(unknown)
    }

    /// The condition for rows that sort after row `id`.
    fn beyond(&self, table: &str, key: &str, id: i64) -> String {
        let marker = format!("(SELECT {key} FROM {table} AS marker WHERE marker.id = {id})");
        let (low, high, past) =
            if self.descending { (key, &*marker, '<') } else { (&*marker, key, '>') };
        format!(
            "({high} > {low} OR ({low} IS NULL AND {high} IS NOT NULL) \
             OR (({high} = {low} OR ({low} IS NULL AND {high} IS NULL)) AND id {past} {id}))"
        )
    }
}

fn interface_key(field: &str) -> Option<String> {
    let kind: InterfaceKind = field.strip_suffix("_interface")?.parse().ok()?;
    Some(format!("CAST(JSON_EXTRACT(interfaces, '$.{kind}') AS CHAR)"))
}

impl Store {
    pub async fn nodes(&self, filter: &NodeFilter, page: &Page) -> Result<Vec<Node>> {
        let (filter, page) = (filter.clone(), page.clone());
        let key = page.key(NODE_SORT_KEYS, interface_key)?;
        self.database
            .read(move |db| {
                let mut query = nodes::table.select(NodeRow::as_select()).into_boxed::<Backend>();
                narrow!(query;
                    wanted = filter.associated => nodes::instance_uuid.is_not_null().eq(wanted),
                    group = filter.conductor_group => nodes::conductor_group.eq(group),
                    text = filter.description_contains => instr(lower(nodes::description), lower(text)).gt(0),
                    driver = filter.driver => nodes::driver.eq(driver),
                    fault = to_text(filter.fault) => nodes::fault.eq(fault),
                    wanted = filter.has_parent => nodes::parent_node.is_not_null().eq(wanted),
                    name = filter.instance_name => nodes::instance_name.eq(name),
                    uuid = to_text(filter.instance_uuid) => nodes::instance_uuid.eq(uuid),
                    lessee = filter.lessee => nodes::lessee.eq(lessee),
                    wanted = filter.maintenance => nodes::maintenance.eq(wanted),
                    owner = filter.owner => nodes::owner.eq(owner),
                    uuid = to_text(filter.parent_node) => nodes::parent_node.eq(uuid),
                    id = filter.project => nodes::owner.eq(id.clone()).or(nodes::lessee.eq(id)),
                    states = filter.provision_states => nodes::provision_state.eq_any(states.into_iter().map(<&str>::from)),
                    class = filter.resource_class => nodes::resource_class.eq(class),
                    wanted = filter.retired => nodes::retired.eq(wanted),
                    wanted = filter.sharded => nodes::shard.is_not_null().eq(wanted),
                    shards = filter.shards => nodes::shard.eq_any(shards),
                );
                paginate!(query, nodes, page, key);
                Ok(each(query.load(db)?)?)
            })
            .await
    }

    pub async fn ports(&self, filter: &PortFilter, page: &Page) -> Result<Vec<Port>> {
        let (filter, page) = (filter.clone(), page.clone());
        let key = page.key(PORT_SORT_KEYS, |_| None)?;
        self.database
            .read(move |db| {
                let mut query = ports::table.select(PortRow::as_select()).into_boxed::<Backend>();
                let owners = nodes::table.select(nodes::uuid);
                narrow!(query;
                    address = to_text(filter.address) => ports::address.eq(address),
                    groups = filter.conductor_groups => ports::node_uuid.eq_any(owners.filter(nodes::conductor_group.eq_any(groups))),
                    text = filter.description_contains => instr(lower(ports::description), lower(text)).gt(0),
                    uuid = to_text(filter.node_uuid) => ports::node_uuid.eq(uuid),
                    shards = filter.shards => ports::node_uuid.eq_any(owners.filter(nodes::shard.eq_any(shards))),
                );
                paginate!(query, ports, page, key);
                Ok(each(query.load(db)?)?)
            })
            .await
    }
}
