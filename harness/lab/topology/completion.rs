//! Fills in what a topology leaves to its repository.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::cluster::CertManager;
use super::{Edge, Gateway, Ingress, IngressKind, Topology};
use crate::check::{Front, Options};

impl Topology {
    /// Reads the cluster that it names, if any. The edge may have gaps.
    pub fn read_edge(&mut self) -> Result<()> {
        let (options, families) = (self.written_options(), self.cluster.families());
        let edge = self.repository.as_ref().map(|repository| Edge::read(repository, &options, families));
        self.edge = edge.transpose()?.map(Arc::new);
        Ok(())
    }

    /// A lab that lacked a part of the edge could pass what the real cluster does not.
    pub fn ensure_edge_is_whole(&self) -> Result<()> {
        let gaps: String = self.gaps().iter().map(|gap| format!("\n  {gap}")).collect();
        ensure!(gaps.is_empty(), "a lab cannot reproduce this cluster:{gaps}");
        Ok(())
    }

    /// Those of its repository's edge, and of the change that is being shipped.
    pub fn gaps(&self) -> Vec<String> {
        let Some((repository, edge)) = self.repository.as_ref().zip(self.edge.as_ref()) else { return Vec::new() };
        let earlier = self.shipment.as_ref().and_then(|shipment| shipment.from.edge.as_ref());
        let of_change = earlier.into_iter().flat_map(|earlier| edge.gaps_since(earlier, repository));
        edge.gaps.iter().cloned().chain(of_change).map(|gap| self.with_git_names(gap)).collect()
    }

    /// With the provider, the cloud's settings, the ingress and the lab's cert-manager that its repository has.
    pub fn completed(&self) -> Self {
        let mut topology = self.clone();
        topology.cluster.cert_manager = self.wanted_cert_manager();
        if let Some(edge) = &self.edge {
            topology.provider = self.provider.or(edge.provider);
            topology.cloud = edge.cloud.clone();
            topology.ingress = self.ingress.clone().or(edge.sites.fronts.first().map(Ingress::of_front));
        }
        if let Some(shipment) = &self.shipment {
            // The lab was made with the revision's. A scenario upgrades it.
            topology.cluster.cert_manager = shipment.from.wanted_cert_manager();
            if let Some(held) = shipment.balancers_of.as_ref().map(Self::completed) {
                topology.cloud = held.cloud;
                if let Some((own, held)) = topology.ingress.as_mut().zip(held.ingress) {
                    own.service = held.service;
                }
            }
        }
        topology
    }

    /// Its repository's, with what the topology says on top.
    pub fn wanted_cert_manager(&self) -> CertManager {
        let written = &self.cluster.cert_manager;
        let Some(read) = self.edge.as_ref().and_then(|edge| edge.cert_manager.as_ref()) else { return written.clone() };
        let mut values = Value::Object(read.values.clone());
        json_patch::merge(&mut values, &written.values.clone().into());
        CertManager {
            version: written.version.or(read.version),
            values: values.as_object().cloned().unwrap_or_default(),
        }
    }

    /// What `lblab check` is told of its cluster.
    pub fn written_options(&self) -> Options {
        Options {
            provider: self.provider,
            settings: self.cloud.clone(),
            node_subnets: self.cluster.source_ranges(),
            are_balancers_new: true,
            ..Options::default()
        }
    }
}

impl Ingress {
    pub fn of_front(front: &Front) -> Self {
        let gateway = front.gateway.clone().map(|(namespace, name)| Gateway {
            name: Some(name),
            namespace: Some(namespace.unwrap_or("default".to_owned())),
            ..Gateway::default()
        });
        let own = Self {
            kind: IngressKind::Own,
            name: front.name.clone(),
            namespace: front.namespace.clone(),
            gateway,
            ..Self::default()
        };
        Self { class: front.class.clone().unwrap_or(own.class.clone()), ..own }
    }
}
