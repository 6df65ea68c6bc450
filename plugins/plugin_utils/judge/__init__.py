"""From journals to outcomes. Nothing here touches a container."""
