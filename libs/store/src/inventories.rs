//! The result of each node's last inspection.

use diesel::prelude::*;
use ferric_model::{NodeId, Object, Result};
use serde::{Deserialize, Serialize};

use crate::{
    Store,
    columns::{from_json, to_json},
    connection::Db,
    database::Outcome,
    schema::inventories,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inventory {
    pub inventory: Object,
    pub plugin_data: Object,
}

pub fn put(db: &mut Db, node: NodeId, inventory: &Inventory) -> Outcome<()> {
    diesel::delete(inventories::table.find(node.0)).execute(db)?;
    let row = (
        inventories::node_id.eq(node.0),
        inventories::inventory.eq(to_json(&inventory.inventory)?),
        inventories::plugin_data.eq(to_json(&inventory.plugin_data)?),
    );
    diesel::insert_into(inventories::table).values(row).execute(db)?;
    Ok(())
}

impl Store {
    pub async fn inventory(&self, node: NodeId) -> Result<Option<Inventory>> {
        self.database
            .read(move |db| {
                let columns = (inventories::inventory, inventories::plugin_data);
                let row = inventories::table.find(node.0).select(columns);
                let Some((inventory, plugin_data)) =
                    row.get_result::<(String, String)>(db).optional()?
                else {
                    return Ok(None);
                };
                Ok(Some(Inventory {
                    inventory: from_json(&inventory)?,
                    plugin_data: from_json(&plugin_data)?,
                }))
            })
            .await
    }
}
