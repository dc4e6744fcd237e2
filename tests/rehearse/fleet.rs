//! The Flux repository of `tests/repositories/fleet`, as a Git repository that a test can change.

use crate::common::{Folder, Ran, in_checkout};

pub const INGRESS: &str = "apps/base/shop/ingress.yaml";
pub const SHOP: &str = "apps/base/shop/shop.yaml";
pub const TRAEFIK: &str = "infrastructure/controllers/base/traefik.yaml";
pub const GRACE: &str = "      lifecycle: {preStop: {sleep: {seconds: 3}}}\n";

pub struct Fleet(pub Folder);

impl Fleet {
    /// Its ingress has a preStop sleep and a readiness delay.
    pub fn new() -> Self {
        let fleet = Self(Folder::new());
        fleet.copy("tests/repositories/fleet/.", ".").0.run("git", "init --quiet").exits(0);
        let settings = format!("      replicas: 2\n{GRACE}    readinessProbe: {{initialDelaySeconds: 4}}\n");
        fleet.edit(TRAEFIK, "      replicas: 2\n", &settings).commit();
        fleet
    }

    pub fn copy(&self, from: &str, to: &str) -> &Self {
        self.0.run("cp", &format!("-R '{}' {to}", in_checkout(from).display())).exits(0);
        self
    }

    pub fn commit(&self) -> &Self {
        self.0.write(".gitignore", "lblab-out\n").run("git", "add --all").exits(0);
        self.0.run("git", "-c user.name=a -c user.email=a@example.test commit --quiet -m change").exits(0);
        self
    }

    /// One of `tests/repositories/changes`.
    pub fn apply(&self, change: &str) -> &Self {
        let diff = in_checkout(&format!("tests/repositories/changes/{change}.diff"));
        self.0.run("git", &format!("apply '{}'", diff.display())).exits(0);
        self
    }

    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) -> &Self {
        let text = self.0.read(file);
        assert!(text.contains(old), "{file} lacks `{old}`");
        self.0.write(file, text.replace(old, new));
        self
    }

    pub fn add(&self, file: &str, object: &str) -> &Self {
        self.0.write(file, format!("{}---\n{object}\n", self.0.read(file)));
        self
    }

    pub fn rehearse(&self, flags: &str) -> Ran {
        self.0.lblab(&format!("rehearse clusters/prod --from HEAD {flags}"))
    }
}
