use std::{collections::HashSet, process::Command};

use ferric_model::{Event, ProvisionState as State, TRANSITIONS};
use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};

#[test]
fn the_table_has_30_states_and_93_unambiguous_transitions() {
    let pairs: Vec<_> = TRANSITIONS
        .iter()
        .flat_map(|(event, from, _)| from.iter().map(move |from| (from, event)))
        .collect();
    assert_eq!((State::ALL.len(), pairs.len()), (30, 93));
    assert_eq!(pairs.iter().collect::<HashSet<_>>().len(), 93);
}

#[test]
fn every_waiting_state_can_time_out_and_be_aborted() {
    let waiting: Vec<_> = State::ALL.iter().filter(|state| state.is_waiting()).collect();
    assert_eq!(waiting.len(), 5);
    for state in waiting {
        assert!(
            state.after(Event::Fail).is_some() && state.after(Event::Abort).is_some(),
            "{state}"
        );
    }
}

/// The states that some sequence of events leads to.
fn reachable(from: State, allowed: impl Fn(State) -> bool) -> HashSet<State> {
    let (mut seen, mut open) = (HashSet::new(), vec![from]);
    while let Some(state) = open.pop() {
        let next = Event::ALL.iter().filter_map(|event| state.after(*event));
        open.extend(next.filter(|next| allowed(*next) && seen.insert(*next)));
    }
    seen
}

#[test]
fn a_tenants_server_becomes_available_only_through_cleaning() {
    assert!(
        !reachable(State::Active, |state| state != State::Cleaning).contains(&State::Available)
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_sequence_of_events_strands_a_node(events in prop::collection::vec(select(Event::ALL), 0..200)) {
        let end = events.iter().fold(State::Enroll, |state, event| state.after(*event).unwrap_or(state));
        prop_assert!(reachable(end, |_| true).contains(&State::Available));
        prop_assert_eq!(end.to_string().parse(), Ok(end));
    }
}

/// Asks Ironic's own machine about each pair, through the calls that its conductor makes.
const ASK_IRONIC: &str = "
import json
import ironic.command
from ironic.common import exception, state_machine, states
machine = state_machine.machine
def after(state, event):
    copy = machine.copy()
    copy.initialize(state)
    try:
        copy.process_event(event)
    except exception.InvalidState:
        return None
    return [copy.current_state, copy.target_state if not copy.is_stable(copy.current_state) else None]
events = {event for _, event, _ in machine}
print(json.dumps({state: {
    'stable': machine.is_stable(state),
    'lookup': state in states.LOOKUP_ALLOWED_STATES,
    'events': {event: after(state, event) for event in events},
} for state in machine.states}))
";

#[test]
#[ignore = "needs a python3 on PATH that has Ironic 39"]
fn every_state_and_event_gives_ironics_result() {
    let reply = Command::new("python3").args(["-c", ASK_IRONIC]).output().unwrap();
    assert!(reply.status.success(), "{}", String::from_utf8_lossy(&reply.stderr));
    let ironic: Value = serde_json::from_slice(&reply.stdout).unwrap();

    assert_eq!(ironic.as_object().unwrap().len(), State::ALL.len());
    for state in State::ALL {
        let results = Event::ALL.iter().map(|event| {
            (event.to_string(), json!(state.after(*event).map(|next| (next, next.target()))))
        });
        let events: Value = results.collect();
        let ours =
            json!({"stable": state.is_stable(), "lookup": state.expects_agent(), "events": events});
        assert_eq!(ours, ironic[state.to_string()], "{state}");
    }
}
