//! The sample service's state: a to-do list in memory.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Keeps a demo that is left running from growing without end.
const MAX_TASKS: usize = 10_000;

#[derive(Clone, Serialize)]
pub struct Task {
    pub id: u64,
    title: String,
    priority: Priority,
    tags: Vec<String>,
    done: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Priority {
    Low,
    Normal,
    High,
}

/// The fields that a request sets.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    title: Option<String>,
    priority: Option<Priority>,
    tags: Option<Vec<String>>,
    done: Option<bool>,
}

#[derive(Default)]
pub struct Filter {
    pub done: Option<bool>,
    pub tags: Vec<String>,
    pub after: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum TaskError {
    #[error("there is no task {0}")]
    Unknown(u64),
    #[error("a task has a title of 1 to 200 characters, and at most 10 tags of 40")]
    Invalid,
    #[error("the list is full; delete a task first")]
    Full,
}

pub struct Tasks {
    by_id: BTreeMap<u64, Task>,
    last_id: u64,
}

impl Tasks {
    pub fn sample() -> Self {
        let task = |id, title: &str, done| {
            (id, Task { id, title: title.to_owned(), priority: Priority::Normal, tags: vec!["start".to_owned()], done })
        };
        Self {
            by_id: [task(1, "Read the README", true), task(2, "Serve an API of your own", false)].into(),
            last_id: 2,
        }
    }

    pub fn list(&self, filter: &Filter) -> impl Iterator<Item = &Task> {
        self.by_id.values().filter(|task| {
            task.id > filter.after
                && filter.done.is_none_or(|done| done == task.done)
                && filter.tags.iter().all(|tag| task.tags.contains(tag))
        })
    }

    pub fn create(&mut self, change: Change) -> Result<Task, TaskError> {
        if self.by_id.len() >= MAX_TASKS {
            return Err(TaskError::Full);
        }
        let id = self.last_id + 1;
        let blank = Task { id, title: String::new(), priority: Priority::Normal, tags: Vec::new(), done: false };
        let task = self.store(blank, change)?;
        self.last_id = id;
        Ok(task)
    }

    pub fn get(&self, id: u64) -> Result<Task, TaskError> {
        self.by_id.get(&id).cloned().ok_or(TaskError::Unknown(id))
    }

    pub fn update(&mut self, id: u64, change: Change) -> Result<Task, TaskError> {
        self.store(self.get(id)?, change)
    }

    pub fn delete(&mut self, id: u64) -> Result<(), TaskError> {
        self.by_id.remove(&id).map(drop).ok_or(TaskError::Unknown(id))
    }

    fn store(&mut self, old: Task, change: Change) -> Result<Task, TaskError> {
        let task = Task {
            id: old.id,
            title: change.title.unwrap_or(old.title),
            priority: change.priority.unwrap_or(old.priority),
            tags: change.tags.unwrap_or(old.tags),
            done: change.done.unwrap_or(old.done),
        };
        let tags_fit = task.tags.len() <= 10 && task.tags.iter().all(|tag| tag.chars().count() <= 40);
        if !(1..=200).contains(&task.title.chars().count()) || !tags_fit {
            return Err(TaskError::Invalid);
        }
        self.by_id.insert(task.id, task.clone());
        Ok(task)
    }
}
