//! Names and starts the containers of one lab.

use std::sync::Arc;

use anyhow::Result;

use super::docker::{Container, Docker, Running};
use super::source::Component;
use super::{Recipe, images};

#[derive(Clone)]
pub struct Containers {
    docker: Docker,
    lab_name: String,
    recipe: Arc<Recipe>,
}

impl Containers {
    pub fn new(docker: Docker, lab_name: String, recipe: Arc<Recipe>) -> Self {
        Self { docker, lab_name, recipe }
    }

    pub fn name_of(&self, part: &str) -> String {
        format!("{}-{part}", self.lab_name)
    }

    /// Starts a container of a component's image, which is fetched if need be.
    pub async fn start(&self, component: Component, container: Container) -> Result<Running> {
        let image = images::obtain(&self.recipe.source, component, &self.recipe.cluster).await?;
        self.docker.start(&self.lab_name, Container { image, ..container }).await
    }

    /// An error says how the container ended, with its last lines.
    pub async fn running(&self, name: &str) -> Result<Running> {
        self.docker.running(name).await
    }
}
