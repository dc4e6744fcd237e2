//! Which Ingress objects a controller takes.

use super::watch::Watch;
use crate::objects::cert_manager::IngressSolver;
use crate::objects::{Index, IngressObject, Manifest};

/// How an Ingress object, or a solver for the one that it makes, asks for a controller.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class<'a> {
    /// `ingressClassName`, which names an IngressClass.
    Named(&'a str),
    /// The older annotation `kubernetes.io/ingress.class`, which needs none.
    Annotated(&'a str),
    Unset,
}

#[derive(Clone)]
pub struct Classes {
    /// The `spec.controller` of its IngressClasses.
    pub controller: String,
    /// The value of the annotation that it takes, and the likely name of an IngressClass that the input lacks.
    pub name: String,
    pub by_name: ByName,
    pub takes_unset: bool,
    /// Whether the annotation `kubernetes.io/ingress.class` counts.
    pub reads_annotation: bool,
    pub watch: Watch,
}

/// What the name of an IngressClass counts for.
#[derive(Clone, Copy, PartialEq)]
pub enum ByName {
    Nothing,
    Required,
    Enough,
}

impl<'a> Class<'a> {
    pub fn of(ingress: &'a IngressObject) -> Self {
        let annotated = ingress.annotation(CLASS_ANNOTATION).map(Self::Annotated);
        ingress.spec.ingress_class_name.as_deref().map(Self::Named).or(annotated).unwrap_or(Self::Unset)
    }

    pub fn of_solver(solver: &'a IngressSolver) -> Self {
        let in_template = solver.ingress_template.metadata.annotation(CLASS_ANNOTATION);
        let annotated = in_template.or(solver.class.as_deref()).map(Self::Annotated);
        solver.ingress_class_name.as_deref().map(Self::Named).or(annotated).unwrap_or(Self::Unset)
    }

    /// What a controller would have to take, in words.
    pub fn describe(self, namespace: Option<&str>) -> String {
        let wanted =
            self.name().map_or("Ingress objects without a class".to_owned(), |name| format!("the class {name}"));
        wanted + &namespace.map(|namespace| format!(" in the namespace {namespace}")).unwrap_or_default()
    }

    pub fn name(self) -> Option<&'a str> {
        match self {
            Self::Named(name) | Self::Annotated(name) => Some(name),
            Self::Unset => None,
        }
    }
}

impl Classes {
    pub fn new(controller: &str, name: &str) -> Self {
        let (controller, name) = (controller.to_owned(), name.to_owned());
        Self {
            controller,
            name,
            by_name: ByName::Nothing,
            takes_unset: false,
            reads_annotation: true,
            watch: Watch::default(),
        }
    }

    pub fn takes(&self, class: Class<'_>, index: &Index<'_>) -> bool {
        match class {
            Class::Annotated(name) if self.reads_annotation => name == self.name,
            Class::Named(name) => {
                index.find("IngressClass", None, name).map_or(name == self.name, |one| self.owns(one))
            }
            // The API server gives such an object the default class.
            Class::Annotated(_) => self.takes_unset,
            Class::Unset => match index.those("IngressClass", "default", is_default).first() {
                Some(default) => self.owns(default),
                None => self.takes_unset,
            },
        }
    }

    fn owns(&self, class: &Manifest) -> bool {
        let is_ours = class.text("/spec/controller") == Some(&self.controller);
        match self.by_name {
            ByName::Nothing => is_ours,
            ByName::Required => is_ours && class.name() == self.name,
            ByName::Enough => is_ours || class.name() == self.name,
        }
    }
}

fn is_default(class: &Manifest) -> bool {
    class.annotation("ingressclass.kubernetes.io/is-default-class") == Some("true")
}

const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";
