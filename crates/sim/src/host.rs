//! The machines of a simulation, and what can befall them.

use std::any::Any;
use std::fmt;
use std::net::IpAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use crate::network::HostId;
use filch_core::{JoinHandle, Meta};

use crate::{Disk, Simulation, World, linux, world};

/// A simulated machine. `filch::sim::Host` wraps it, and documents each method.
#[derive(Clone, PartialEq, Eq)]
pub struct Host {
    /// The [`World::serial`] of its simulation.
    simulation: u64,
    /// Its place in the network.
    pub id: HostId,
    name: Arc<str>,
    ip: IpAddr,
}

/// What the simulation knows of a host, besides its tasks and sockets.
pub(super) struct Machine {
    pub(super) host: Host,
    /// The main host has none.
    pub(super) boot: Option<(Boot, &'static std::panic::Location<'static>)>,
    until_reboot: Vec<Rc<dyn Any>>,
}

type Boot = Rc<dyn Fn() -> Pin<Box<dyn Future<Output = ()>>>>;

impl Machine {
    pub(super) fn new(host: Host) -> Machine {
        Machine {
            host,
            boot: None,
            until_reboot: Vec::new(),
        }
    }
}

#[expect(missing_docs, reason = "documented where filch wraps it")]
impl Host {
    pub(crate) fn new(simulation: u64, id: HostId, name: &str) -> Host {
        Host {
            simulation,
            id,
            name: name.into(),
            ip: id.ip().expect("the network has given it an address"),
        }
    }

    #[track_caller]
    pub fn start<F>(name: &str, boot: impl Fn() -> F + 'static) -> Host
    where
        F: Future<Output = ()> + 'static,
    {
        let simulation = Simulation::current("sim::Host::start");
        let boot: Boot = Rc::new(move || Box::pin(boot()));
        let mut machine = Machine::new(simulation.add_host(name.trim()));
        machine.boot = Some((boot, std::panic::Location::caller()));
        let host = machine.host.clone();
        simulation.machines.borrow_mut().push(machine);
        host.boot(&simulation);
        host
    }

    #[track_caller]
    pub fn current() -> Host {
        let world = World::current("sim::Host::current");
        world.hosts.lock()[world.current_host().0].clone()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn ip(&self) -> IpAddr {
        self.ip
    }

    #[track_caller]
    pub fn spawn<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        self.simulation().spawn_on(self.id, future, Meta::plain())
    }

    #[track_caller]
    pub fn crash(&self) {
        self.kill("crashes", false);
    }

    #[track_caller]
    pub fn power_off(&self) {
        self.kill("loses power", true);
    }

    #[track_caller]
    pub fn disk(&self) -> Disk {
        let world = self.world();
        assert!(
            world.has_traps,
            "a disk cannot be simulated here: {}",
            linux::WHY_NOT
        );
        if let Some(disk) = world.disks.lock().get(&self.id) {
            return disk.clone();
        }
        match Disk::new(self, &world) {
            Ok(disk) => world.disks.lock().entry(self.id).or_insert(disk).clone(),
            Err(error) => panic!(
                "cannot make a disk's folder in {:?}: {error}",
                std::env::temp_dir()
            ),
        }
    }

    #[track_caller]
    pub fn restart(&self) {
        if self.kill("crashes and restarts", false) {
            self.boot(&self.simulation());
        }
    }

    /// Returns whether the host is down, which it is not if shrinking has left out this fault.
    #[track_caller]
    fn kill(&self, what: &str, loses_power: bool) -> bool {
        let simulation = self.simulation();
        assert!(
            self.id != HostId::MAIN,
            "the main future's host cannot crash or restart"
        );
        let is_up = !simulation.tasks.borrow().has_crashed(self.id);
        if !simulation.allows_fault_if(is_up || loses_power, self, what) {
            return !is_up;
        }
        if simulation.has_traps {
            linux::untrapped(world::allow_quiet_panics);
        }
        let disk = simulation.disks.lock().get(&self.id).cloned();
        // First, since the host's destructors may still write to what it has mapped.
        if let Some(Err(reason)) = disk.map(|disk| disk.crash(loses_power)) {
            simulation.stop(&reason);
        }
        if is_up {
            simulation.network.crash(self.id);
            simulation.kill_tasks(self.id);
        }
        true
    }

    #[track_caller]
    pub fn pause(&self) {
        let simulation = self.simulation();
        if simulation.allows_fault(self, "is paused") {
            simulation.tasks.borrow_mut().pause(self.id);
        }
    }

    #[track_caller]
    pub fn resume(&self) {
        let simulation = self.simulation();
        simulation.record(self.id, "resumes");
        simulation.tasks.borrow_mut().resume(self.id);
    }

    /// The host's one value of type `T`, which each boot makes afresh.
    #[track_caller]
    pub fn until_reboot<T: Default + 'static>(&self) -> Rc<T> {
        let simulation = self.simulation();
        let values = &mut simulation.machines.borrow_mut()[self.id.0].until_reboot;
        let known = values
            .iter()
            .find_map(|value| value.clone().downcast().ok());
        known.unwrap_or_else(|| {
            let value = Rc::<T>::default();
            values.push(value.clone());
            value
        })
    }

    fn boot(&self, simulation: &Simulation) {
        simulation.record(self.id, "boots");
        simulation.network.boot(self.id);
        simulation.tasks.borrow_mut().boot(self.id);
        let _earlier =
            std::mem::take(&mut simulation.machines.borrow_mut()[self.id.0].until_reboot);
        let boot = simulation.machines.borrow()[self.id.0].boot.clone();
        let (boot, location) = boot.expect("only the main host has no program");
        let meta = Meta::unlabelled(Meta::plain().id, location);
        simulation.spawn_on(self.id, async move { boot().await }, meta);
    }

    #[track_caller]
    pub fn world(&self) -> Arc<World> {
        match World::try_current() {
            Ok(world) if world.serial == self.simulation => world,
            _ => panic!("the host {:?} is used outside its simulation", self.name),
        }
    }

    #[track_caller]
    pub fn simulation(&self) -> Rc<Simulation> {
        match Simulation::try_current() {
            Ok(simulation) if simulation.serial == self.simulation => simulation,
            Err(_) if world::is_simulated() => panic!(
                "the host {:?} can be controlled only from a task, not from a thread or a blocking job",
                self.name
            ),
            _ => panic!("the host {:?} is used outside its simulation", self.name),
        }
    }
}

impl std::hash::Hash for Host {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        // Not the serial, which the seed does not decide.
        self.ip.hash(state);
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Host")
            .field(&self.name)
            .field(&self.ip)
            .finish()
    }
}
