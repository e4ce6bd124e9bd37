//! Files and connections that stay open across a reload.

use std::sync::{Arc, Mutex, PoisonError, Weak};

/// Finds a resource by the settings that it was opened with, for as long as somebody uses it.
pub struct SharedBySettings<Settings, Resource>(Mutex<Vec<(Settings, Weak<Resource>)>>);

impl<Settings, Resource> Default for SharedBySettings<Settings, Resource> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Settings: PartialEq + Clone, Resource> SharedBySettings<Settings, Resource> {
    pub fn settings_in_use(&self) -> Vec<Settings> {
        let entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let in_use = entries.iter().filter(|(_, resource)| resource.strong_count() > 0);
        in_use.map(|(settings, _)| settings.clone()).collect()
    }

    pub fn in_use(&self) -> Vec<Arc<Resource>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(|(_, it)| it.upgrade()).collect()
    }

    pub fn get_or_open<E>(
        &self,
        settings: &Settings,
        open: impl FnOnce() -> Result<Resource, E>,
    ) -> Result<Arc<Resource>, E> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|(_, resource)| resource.strong_count() > 0);
        if let Some(found) = entries.iter().filter(|(known, _)| known == settings).find_map(|(_, it)| it.upgrade()) {
            return Ok(found);
        }
        let resource = Arc::new(open()?);
        entries.push((settings.clone(), Arc::downgrade(&resource)));
        Ok(resource)
    }
}
