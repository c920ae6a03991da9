//! Simulated servers, each a Redfish BMC and an agent.
