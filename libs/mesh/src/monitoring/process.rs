//! The process's use of the machine, under the names that Prometheus's own clients use.
//! Without Linux's `/proc` there are none.

use std::{fmt, fs};

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{counter::ConstCounter, gauge::ConstGauge},
};

/// Linux reports times in hundredths of a second, whatever its timer's rate.
const TICKS_PER_SECOND: f64 = 100.;

#[derive(Debug)]
pub(super) struct Process;

impl Collector for Process {
    fn encode(&self, mut page: DescriptorEncoder) -> fmt::Result {
        let mut write = |name, help, metric: &dyn EncodeMetric| {
            metric.encode(page.encode_descriptor(name, help, None, metric.metric_type())?)
        };
        if let Some(seconds) = cpu_seconds() {
            write("process_cpu_seconds", "User and system time.", &ConstCounter::new(seconds))?;
        }
        let memory = number_after("VmRSS:", "/proc/self/status").map(|kib| kib * 1024);
        let open = fs::read_dir("/proc/self/fd").ok().map(|files| files.count() as i64);
        let limit = number_after("Max open files", "/proc/self/limits");
        for (name, help, level) in [
            ("process_resident_memory_bytes", "Memory in use.", memory),
            ("process_open_fds", "Open files and sockets.", open),
            ("process_max_fds", "The limit on open files and sockets.", limit),
        ] {
            level.map_or(Ok(()), |level| write(name, help, &ConstGauge::new(level)))?;
        }
        Ok(())
    }
}

fn cpu_seconds() -> Option<f64> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // Fields 14 and 15. The second is the program's name in brackets, which may hold spaces.
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    let ticks: Option<f64> = times.map(|ticks| ticks.parse::<f64>().ok()).sum();
    Some(ticks? / TICKS_PER_SECOND)
}

fn number_after(label: &str, file: &str) -> Option<i64> {
    let text = fs::read_to_string(file).ok()?;
    text.split_once(label)?.1.split_whitespace().next()?.parse().ok()
}
